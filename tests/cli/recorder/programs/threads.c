// 64 threads that free each other's blocks, on the smallest stacks that there are.
#include "common.h"
#include <limits.h>

enum { THREADS = 64, BLOCKS = 200, ROUNDS = 5 };

static void *blocks[THREADS][BLOCKS];
static pthread_barrier_t barrier;

OWNER void *work(void *argument) {
  size_t own = (size_t)argument;
  for (int round = 1; round <= ROUNDS; ++round) {
    for (int i = 0; i < BLOCKS; ++i)
      blocks[own][i] = malloc(own + 1);
    pthread_barrier_wait(&barrier);
    // One block of each thread is left in the last round.
    for (int i = round == ROUNDS; i < BLOCKS; ++i)
      free(blocks[(own + round) % THREADS][i]);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  assert(!pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
  pthread_barrier_init(&barrier, NULL, THREADS);
  for (size_t i = 0; i < THREADS; ++i)
    assert(!pthread_create(&threads[i], &attributes, work, (void *)i));
  // The process goes on until its last thread ends.
  pthread_exit(NULL);
}
