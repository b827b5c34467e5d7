// One block is busy in a single word, one is read three times, and a string is only filled.
#include <string>
#include <unistd.h>

int main(int argc, char **) {
  volatile long *busy = new long[8192];
  volatile long *idle = new long[4096];
  std::string text(9999 + argc, 'x');
  for (long i = 0; i < 100000; ++i) busy[9] = i;
  idle[9] = 0;
  usleep(300000);
  return idle[9] + idle[9] + idle[9] + (text[argc] != 'x');
}
