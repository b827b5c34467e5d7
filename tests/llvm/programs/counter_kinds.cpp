// Has indirect and virtual calls, copies of several sizes and a compound condition. It needs no
// header, so that it builds for 32 bits too.
struct Shape {
  virtual int area(int side) = 0;
};
struct Square : Shape {
  int area(int side) override { return side * side; }
};
struct Strip : Shape {
  int area(int side) override { return side; }
};

Square square;
Strip strip;
Shape *shapes[] = {&square, &strip, &strip};
char from[64], to[64];

extern "C" int abs(int);
static int is_wanted(int n) { return (n > 2 && n % 2) || n == 0; }
int never(int n) { return n > 3 ? n : -n; }
int (*steps[])(int) = {is_wanted, is_wanted, abs};

int main(int argc, char **) {
  int sum = 0;
  for (int i = 0; i < 10 * argc; i++) {
    sum += shapes[i % 3]->area(i) + steps[i % 3](i);
    __builtin_memcpy(to, from, i % 3 ? 4 : 7);
  }
  return sum < 0;
}
