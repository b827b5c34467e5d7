// Allocates through each of jemalloc's entry points, and makes many of its smallest blocks.
#include <jemalloc/jemalloc.h>

#include <cstdlib>
#include <new>

#define OWNER extern "C" __attribute__((noinline)) void

void *volatile sink;
constexpr int MIB = 1 << 20;

OWNER by_malloc() { sink = malloc(1 * MIB); }
OWNER by_realloc() { sink = realloc(sink, 2 * MIB); }
OWNER by_new() { sink = new char[3 * MIB]; }
OWNER by_aligned_new() { sink = new (std::align_val_t(64)) char[4 * MIB]; }
OWNER by_nothrow_new() { sink = new (std::nothrow) char[5 * MIB]; }
OWNER by_calloc() { sink = calloc(6, MIB); }
OWNER by_mallocx() { sink = mallocx(7 * MIB, 0); }
OWNER by_rallocx() { sink = rallocx(sink, 8 * MIB, 0); }
OWNER tiny() { sink = malloc(8); free(sink); }

int main() {
  by_malloc();
  by_realloc();
  by_new();
  by_aligned_new();
  by_nothrow_new();
  by_calloc();
  by_mallocx();
  by_rallocx();
  for (int i = 0; i < 20000; ++i) tiny();
}
