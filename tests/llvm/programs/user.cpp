// The same call of `new` is cold from one place here, and busy from another.
#include <cstdio>

char *make(int size);
char *volatile sink;

__attribute__((noinline)) void keep() {
  // EDIT
  sink = make(4096);
  sink = nullptr;
}

int main() {
  // EDIT
  keep();
  volatile char *bytes = make(64);
  for (int i = 0; i < 1000; ++i)
    bytes[i % 64] = 1;
}
