// Work for the recorder: threads that make records, and swap them with each other to be freed.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, ROUNDS = 2000000, SHELVES = 1 << 14 };
static _Atomic(char *) shelves[SHELVES];

__attribute__((noinline)) static char *make_record(unsigned key) {
  size_t size = 32 + key % 200;
  char *record = malloc(size);
  snprintf(record, size, "record %u", key);
  return record;
}

// Each key takes one of a few hundred paths.
__attribute__((noinline)) static char *route(unsigned key, int depth) {
  char *volatile record;
  if (depth == 0)
    record = make_record(key);
  else if (key >> depth & 1)
    record = route(key, depth - 1);
  else
    record = route(key + 1, depth - 1);
  return record;
}

static void *work(void *seed) {
  unsigned key = (unsigned)(size_t)seed;
  for (int round = 0; round < ROUNDS; round++) {
    key = key * 1664525 + 1013904223;
    free(atomic_exchange(&shelves[key >> 18], route(key >> 8, 8)));
  }
  return 0;
}

int main(void) {
  pthread_t threads[THREADS];
  for (size_t n = 0; n < THREADS; n++) pthread_create(&threads[n], 0, work, (void *)n);
  for (size_t n = 0; n < THREADS; n++) pthread_join(threads[n], 0);
}
