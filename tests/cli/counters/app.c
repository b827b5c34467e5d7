// Calls `twice` for each odd number below its argument, and `square` for each even one.
#include <stdlib.h>
#include <string.h>

static int twice(int n) { return 2 * n; }
static int square(int n) { return n * n; }
int never(int n) { return n > 3 ? n : -n; }

int (*steps[])(int) = {square, twice};
char from[16], to[16];

int main(int argc, char **argv) {
  int rounds = atoi(argv[1]), sum = 0;
  for (int i = 0; i < rounds; i++) {
    sum += steps[i % 2](i);
    memcpy(to, from, 1 + i % 2);
  }
  return sum < 0;
}
