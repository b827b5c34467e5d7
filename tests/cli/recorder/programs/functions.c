// Each allocation function, and a heap whose peak and course are known.
#include "common.h"

volatile size_t huge = SIZE_MAX / 2;

#define ALIGNED_BY_POSIX(size) (posix_memalign(&blocks[i], 64, size) ? NULL : blocks[i])

// Of three blocks, one is temporary, one is freed after the next was made, and that one is leaked.
#define THREE(name, call)                                                                          \
  OWNER void name(void) {                                                                          \
    void *blocks[3];                                                                               \
    for (int i = 0; i < 3; ++i) {                                                                  \
      size_t size = 64 << i;                                                                       \
      errno = EDOM;                                                                                \
      blocks[i] = call;                                                                            \
      if (i != 1)                                                                                  \
        free(blocks[i / 2]);                                                                       \
      assert(errno == EDOM);                                                                       \
    }                                                                                              \
  }

THREE(by_aligned_alloc, aligned_alloc(64, size))
THREE(by_calloc, calloc(size / 8, 8))
THREE(by_malloc, malloc(size))
THREE(by_memalign, memalign(64, size))
THREE(by_posix_memalign, ALIGNED_BY_POSIX(size))
THREE(by_pvalloc, pvalloc(size))
THREE(by_realloc, realloc(NULL, size))
THREE(by_reallocarray, reallocarray(NULL, size / 8, 8))
THREE(by_valloc, valloc(size))

OWNER void fails(void) {
  void *volatile block = malloc(1000);
  errno = 0;
  assert(!realloc(block, huge) && errno == ENOMEM);
  errno = 0;
  assert(!reallocarray(block, huge, 4) && errno == ENOMEM);
  errno = 0;
  assert(!malloc(huge) && !calloc(huge, 4) && errno == ENOMEM);
  void *unused;
  assert(posix_memalign(&unused, 3, 8) == EINVAL);
}

OWNER void shrinks_to_nothing(void) { assert(!realloc(malloc(500), 0)); }
OWNER void grows(void) { sink = realloc(realloc(malloc(10), 20), 300000); free(sink); }
OWNER void empty(void) { sink = malloc(0); }

OWNER void hold(void) {
  void *block = malloc(1 << 20);
  usleep(120000);
  free(block);
}

OWNER void hold_later(void) {
  void *block = malloc(1 << 19);
  usleep(120000);
  free(block);
}

int main(void) {
  by_aligned_alloc(), by_calloc(), by_malloc(), by_memalign(), by_posix_memalign();
  by_pvalloc(), by_realloc(), by_reallocarray(), by_valloc();
  fails(), shrinks_to_nothing(), grows(), empty();
  hold(), hold_later();
  leak(7);
}
