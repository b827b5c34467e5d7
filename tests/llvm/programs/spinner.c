// Spends a fifth of a second in two functions.
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) void heavy(void) {
  for (int i = 0; i < 3000000; i++) sink += i;
}

__attribute__((noinline)) void light(void) {
  for (int i = 0; i < 1000000; i++) sink ^= i;
}

int main(void) {
  while (clock() < CLOCKS_PER_SEC / 5) {
    heavy();
    light();
  }
}
