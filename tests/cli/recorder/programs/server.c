// Has an idle worker, grows at each line of its input, and frees all at the end of that.
#include "common.h"

static void *kept[100];
static int count;

OWNER void remember(void) { kept[count++] = malloc(10000); }
OWNER void in_worker(void) { sink = malloc(777); }

int main(void) {
  int ends[2];
  char byte;
  assert(!pipe(ends));
  if (!fork()) {
    in_worker();
    close(ends[1]);
    return read(ends[0], &byte, 1);
  }
  while (read(0, &byte, 1) == 1) {
    remember();
    assert(write(1, "\n", 1) == 1);
  }
  close(ends[1]);
  wait(NULL);
  while (count)
    free(kept[--count]);
}
