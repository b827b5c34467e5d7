// Uses what the C library keeps, leaks a little, and ends in the way that its argument names.
#include "common.h"
#include <locale.h>
#include <pwd.h>
#include <sys/mman.h>
#include <time.h>

OWNER void leak_text(void) { sink = strdup("123456789"); }
OWNER void leak_file(void) { sink = fopen("/dev/null", "r"); }

static void *wait_forever(void *unused) {
  for (;;)
    pause();
}

// Each stack differs from the others, so the recorder's file grows.
OWNER void branch(int depth) {
  if (!depth)
    return free(malloc(1));
  branch(depth - 1);
  branch(depth - 1);
}

int main(int argc, char **argv) {
  setlocale(LC_ALL, "C.UTF-8");
  setenv("SOME", "thing", 1);
  localtime(&(time_t){0});
  getpwuid(0);
  sink = strerror(12345);
  printf("started\n");
  fflush(stdout);
  leak(100), leak_text(), leak_file();
  if (MODE("thread"))
    pthread_create(&(pthread_t){0}, NULL, wait_forever, NULL);
  if (MODE("_exit"))
    _exit(3);
  if (MODE("segv"))
    *(volatile int *)8 = 0;
  if (MODE("kill"))
    raise(SIGKILL);
  if (MODE("descriptors"))
    for (int descriptor = 0; descriptor < 1024; ++descriptor)
      if (fcntl(descriptor, F_GETFD) != -1)
        printf("%d\n", descriptor);
  if (MODE("close"))
    closefrom(0);
  if (MODE("daemon"))
    assert(!daemon(0, 1));
  if (MODE("close") || MODE("daemon") || MODE("branch")) {
    branch(10);
    printf("ended\n");
  }
  if (MODE("map"))
    memset(mmap(NULL, 64 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 64 << 20);
  return 3;
}
