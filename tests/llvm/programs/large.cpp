// Large blocks, of which some are freed before the program ends.
#include <vector>

char *volatile sink;

__attribute__((noinline)) void small() { sink = new char[127 << 10]; }
__attribute__((noinline)) void kept() { sink = new char[128 << 10]; }
__attribute__((noinline)) void freed() { delete[] (sink = new char[128 << 10]); }

struct alignas(64) Aligned {
  char bytes[128 << 10];
};
__attribute__((noinline)) void aligned() { sink = (new Aligned)->bytes; }

std::vector<char> global;
__attribute__((noinline)) void destructed() { global.resize(128 << 10); }

int main() {
  small();
  kept();
  freed();
  aligned();
  destructed();
}
