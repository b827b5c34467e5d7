// Figures that follow by arithmetic. Each size is one of jemalloc's classes, so none is rounded up.
#include <cstdlib>

#ifndef ROUNDS
#define ROUNDS 5000
#endif

void *volatile sink;

namespace ledger {

// Inlined, so that only debug info shows it.
__attribute__((always_inline)) inline void *grab(size_t size) { return sink = malloc(size); }

// 7 blocks, 7,168 bytes, never freed.
__attribute__((noinline)) void leak(int count) {
  for (int i = 0; i < count; ++i) grab(1024);
}

// 5,000 blocks, 320,000 bytes, one at a time.
__attribute__((noinline)) void churn(int count) {
  for (int i = 0; i < count; ++i) {
    sink = new char[64];
    delete[] static_cast<char *>(sink);
  }
}

// 3 blocks, 3 MiB, all held at the peak.
template <typename T> __attribute__((noinline)) void swell(T depth) {
  void *block = sink = malloc(1 << 20);
  if (depth > 1) swell(depth - 1);
  free(block);
}

} // namespace ledger

int main(int argc, char **) {
  ledger::leak(6 + argc);
  ledger::churn(ROUNDS - 1 + argc);
  ledger::swell(2 + argc);
}
