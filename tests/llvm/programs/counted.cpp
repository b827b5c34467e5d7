// Has a value of each kind to profile, a function that never runs, and no two equal counts.
#include <cstdlib>
#include <cstring>

struct Base {
  virtual int get() { return 1; }
};
struct Derived : Base {
  int get() override { return 2; }
};

__attribute__((noinline)) int call(Base *object) { return object->get(); }
__attribute__((noinline)) void never() { abort(); }

char source[64], target[64];

int main(int argc, char **) {
  Base base;
  Derived derived;
  int sum = call(&base);
  for (int i = 0; i < 30 * argc; i++) {
    sum += call(i % 3 ? &base : &derived);
    memcpy(target, source, i % 4 ? 8 : argc);
  }
  if (argc > 9) never();
  return sum == 0;
}
