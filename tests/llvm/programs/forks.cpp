#include <sys/wait.h>
#include <unistd.h>

char *volatile sink;

__attribute__((noinline)) void child() { sink = new char[111]; }
__attribute__((noinline)) void parent() { sink = new char[222]; }

int main() {
  if (fork() == 0) {
    child();
  } else {
    wait(nullptr);
    parent();
  }
}
