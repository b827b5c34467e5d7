// Each function is called a known number of times: by threads, by forked children, in a library.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void in_library(void);
static volatile int sink;

__attribute__((noinline)) void in_thread(void) { sink = 1; }
__attribute__((noinline)) void in_child(void) { sink = 2; }

static void *spin(void *unused) {
  for (int i = 0; i < 500000; i++) in_thread();
  return unused;
}

int main(int argc, char **argv) {
  if (argc > 1 && !strcmp(argv[1], "killed")) raise(SIGKILL);
  for (int i = 0; i < 8; i++) {
    if (fork() == 0) {
      in_child();
      return 0;
    }
  }
  while (wait(0) > 0) {
  }
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, spin, 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
  for (int i = 0; i < 3; i++) in_library();
}
