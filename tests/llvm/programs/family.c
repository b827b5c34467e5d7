// Allocates known amounts. Usage: family [fork | exec | daemon | killed | deep]

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile sink;

void leak(void) {
  for (int i = 0; i < 7; ++i)
    sink = malloc(1024);
}

void churn(int times) {
  for (int i = 0; i < times; ++i)
    free(sink = malloc(64));
}

void hold(void) { free(sink = malloc(8192)); }

void in_child(void) { sink = malloc(256); }

void descend(int depth) {
  if (depth > 0)
    descend(depth - 1);
  else
    sink = malloc(32);
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  if (!strcmp(mode, "child")) {
    in_child();
    return 0;
  }
  leak();
  hold();
  churn(5);
  if (!strcmp(mode, "deep"))
    descend(100);
  if (!strcmp(mode, "killed")) {
    churn(5000);
    raise(SIGTERM);
  }
  if (!strcmp(mode, "daemon") && fork() == 0) {
    // It lives until its standard input is closed.
    close(1);
    close(2);
    char byte;
    _exit(read(0, &byte, 1));
  }
  if (!strcmp(mode, "fork") && fork() == 0) {
    in_child();
    return chdir("/");
  }
  if (!strcmp(mode, "exec") && fork() == 0 && chdir("helpers") == 0)
    execl("./helper", "./helper", "child", NULL);
  if (strcmp(mode, "daemon"))
    wait(NULL);
  return 3;
}
