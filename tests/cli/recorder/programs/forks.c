// Forks while another thread is inside the allocator and holds a lock of the C library.
#include "common.h"

static void *change_environment(void *unused) {
  for (;;) {
    setenv("SOME", "thing", 1);
    free(malloc(1));
  }
}

int main(void) {
  pthread_create(&(pthread_t){0}, NULL, change_environment, NULL);
  for (int i = 0; i < 40; ++i) {
    usleep(500);
    if (!fork()) {
      // This ends a child that hangs.
      alarm(60);
      leak(9);
      exit(0);
    }
    int status;
    assert(wait(&status) > 0 && !status);
  }
}
