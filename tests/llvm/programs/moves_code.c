// Replaces its code by a copy in anonymous memory, as programs do to get huge pages.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

extern char _start[], etext[];
void *volatile sink;

__attribute__((noinline)) void holds(void) { sink = malloc(1 << 20); }

int main(void) {
  char *first_page = (char *)((size_t)_start / 4096 * 4096);
  size_t length = (etext - first_page + 4095) / 4096 * 4096;
  void *copy = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, first_page, length);
  if (mprotect(copy, length, PROT_READ | PROT_EXEC) != 0) return 1;
  if (mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, first_page) != first_page) return 1;
  holds();
}
