// Forks three children, each of which inherits the records of its parent.
#include <sys/wait.h>
#include <unistd.h>

char *volatile sink;
volatile int children = 3;

__attribute__((noinline)) void before() { sink = new char[100000]; }
__attribute__((noinline)) void between() { sink = new char[7000]; }
__attribute__((noinline)) void after(int size) { sink = new char[size]; }

int main(int argc, char **) {
  // The runtime's clock may stand at 0, which is the time of the libraries' start-up.
  usleep(2000);
  before();
  for (int child = 1; child <= children; ++child) {
    if (argc > 1) between();
    if (fork() == 0) return after(child * 100), 0;
    wait(nullptr);
  }
}
