// Threads that rename themselves, a child process, page faults and generated code.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *pages(long count, int protection) {
  return mmap(0, count * 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

__attribute__((noinline)) void spin(long rounds) {
  for (volatile long i = 0; i < rounds; i++) {}
}

__attribute__((noinline)) void touch(long count) {
  volatile char *start = pages(count, PROT_READ | PROT_WRITE);
  for (long i = 0; i < count; i++) start[i * 4096] = 1;
}

static void run_generated_code(void) {
  char path[64], *code = pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);
  // dec %rdi; jnz back; ret
  memcpy(code, "\x48\xff\xcf\x75\xfb\xc3", 6);
  sprintf(path, "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(path, "w");
  fprintf(map, "%lx 6 long Loop.count(long)\n", (long)code);
  fclose(map);
  symlink(path, "map");
  ((void (*)(long))code)(100000000);
}

static void *work(void *name) {
  spin(10000000);
  pthread_setname_np(pthread_self(), name);
  spin(20000000);
  touch(3000);
  return 0;
}

int main(int count, char **arguments) {
  if (count > 1) {
    run_generated_code();
    return 0;
  }
  pthread_t first, second;
  pthread_create(&first, 0, work, "pool 12345");
  pthread_create(&second, 0, work, "io");
  pthread_join(first, 0);
  pthread_join(second, 0);
  if (fork() == 0) work("child");
  wait(0);
}
