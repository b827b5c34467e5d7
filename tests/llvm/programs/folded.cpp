// The linker can fold these functions, whose calls are at different line offsets and columns.
char *volatile sink;

__attribute__((noinline)) char *first() { return new char[4096]; }

__attribute__((noinline)) char *second() {
  return new char[4096];
}

__attribute__((noinline)) char *third()
{

    return new char[4096];
}

int main() {
  sink = first();
  sink = second();
  sink = third();
}
