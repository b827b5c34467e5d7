// Unrolling gives one stack two addresses, of which only the second allocates something busy.
char *volatile sink;

__attribute__((noinline)) char *make() { return new char[4096]; }

__attribute__((noinline)) void twins() {
#pragma clang loop unroll(full)
  for (int i = 0; i < 2; ++i) {
    volatile char *bytes = sink = make();
    for (int touch = 0; touch < 100000 * i; ++touch)
      bytes[0] = 1;
  }
}

int main(int argc, char **) {
  twins();
  if (argc > 1)
    sink = make();
}
