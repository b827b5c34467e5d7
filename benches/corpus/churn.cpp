// 26 million allocations from a few stacks, of which a thousand are live at a time.
#include <cstdlib>

static void *blocks[1024];

template <int Depth> __attribute__((noinline)) void *allocate(unsigned choice) {
  void *block;
  if constexpr (Depth == 0)
    block = malloc(16 << choice % 8);
  else if (choice % 2)
    block = allocate<Depth - 1>(choice / 2);
  else
    block = allocate<Depth - 1>(choice / 2 + 1);
  asm volatile("" ::: "memory");
  return block;
}

int main() {
  for (int i = 0; i < 26'000'000; i++) {
    void *&block = blocks[rand() % 1024];
    free(block);
    block = allocate<8>(rand());
  }
}
