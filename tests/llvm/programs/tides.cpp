// A heap whose figures follow by arithmetic. The peak is in `flood`.
#include <cstdlib>

void *volatile sink;

// 7 blocks of 1024 bytes that are never freed.
__attribute__((noinline)) void leak() {
  for (int i = 0; i < 7; i++)
    sink = malloc(1024);
}

// 5 temporary blocks of 64 bytes.
__attribute__((noinline)) void churn() {
  for (int i = 0; i < 5; i++) {
    char *block = new char[64];
    sink = block;
    delete[] block;
  }
}

// Blocks of 1, 2 and 3 times 4096 bytes at once.
__attribute__((noinline)) void flood() {
  void *blocks[3];
  for (int i = 0; i < 3; i++)
    sink = blocks[i] = calloc(i + 1, 4096);
  for (void *block : blocks)
    free(block);
}

int main() {
  leak();
  flood();
  churn();
  return 0;
}
