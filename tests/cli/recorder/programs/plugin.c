// Built with NAME and SIZE. It allocates when it is called, before `main` and after `exit`.
#include <stdlib.h>

static void *volatile kept;

__attribute__((noinline)) void NAME(void) { kept = malloc(SIZE); }
void enter(void) { NAME(); }

#ifdef LINKED
__attribute__((constructor)) static void library_starts(void) { kept = malloc(11); }

__attribute__((destructor)) static void library_ends(void) {
  free(kept);
  kept = malloc(12);
}
#endif
