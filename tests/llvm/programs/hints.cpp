// One allocation that is never touched, and one that is touched all the time.

char *volatile sink;

__attribute__((noinline)) char *idle() { return new char[4096]; }
__attribute__((noinline)) char *busy() { return new char[64]; }

int main() {
  sink = idle();
  volatile char *bytes = busy();
  for (int i = 0; i < 1000; ++i)
    bytes[i % 64] = 1;
}
