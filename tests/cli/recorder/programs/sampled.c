// A strict pattern of sizes, in each of several processes.
#include "common.h"

OWNER void small(void) { free(malloc(23)); }
OWNER void medium(void) { free(malloc(999)); }
OWNER void kept(void) { sink = realloc(malloc(1023), 2047); }
OWNER void large(void) { free(malloc(100000)); }

int main(void) {
  for (int process = 0; process < 8; ++process) {
    if (!fork()) {
      for (int i = 0; i < 20000; ++i)
        small(), medium(), kept();
      large();
      return 0;
    }
    wait(NULL);
  }
}
