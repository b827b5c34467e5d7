// Allocates through the C++ and C libraries, which have no frame pointers.
#include <cstdio>
#include <string>
#include <unistd.h>

void *volatile sink;

__attribute__((noinline)) void grow() {
  auto *text = new std::string;
  text->reserve(99999);
  sink = text;
}

__attribute__((noinline)) void print() {
  char *text;
  if (asprintf(&text, "%50000d", 1) > 0) sink = text;
}

int main() {
  usleep(2000);
  grow();
  print();
}
