// What real programs do: templates, virtual calls, a jump table, atomics, mutual recursion,
// chains of tail calls, vectorized loops, and a callback from a library.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <vector>

volatile int sink;
std::atomic<int> ticks;
int numbers[64];
int seed = std::rand();

struct Shape {
  virtual int area(int scale) = 0;
};
struct Square : Shape {
  int area(int scale) override { return scale * scale + ticks++; }
};
struct Line : Shape {
  int area(int scale) override {
    switch (scale % 6) {
      case 0: return sink;
      case 1: return sink = 4;
      case 2: return sink * 3;
      case 3: return ticks += 2;
      case 4: return sink + sink;
      default: return 0;
    }
  }
};

__attribute__((noinline)) int pong(int depth);
__attribute__((noinline)) int ping(int depth) { return depth ? sink = pong(depth - 1) : sink; }
int pong(int depth) { return depth ? sink = ping(depth - 1) + 1 : sink; }

__attribute__((noinline)) int third(int x) {
  for (int i = 0; i < x % 5; ++i) sink = i;
  return sink;
}
__attribute__((noinline)) int second(int x) { return third(x + 1); }
__attribute__((noinline)) int first(int x) { return second(x * 3); }

__attribute__((noinline)) static int sum(int count) {
  int total = 0;
  for (int i = 0; i < count; ++i) total += numbers[i] * i;
  return total;
}

static int compare(const void *a, const void *b) { return first(*(const int *)a) - *(const int *)b; }

int main() {
  Square square;
  Line line;
  Shape *volatile shapes[] = {&square, &line, &line};
  std::map<int, int> seen;
  std::vector<int> areas;
  for (int i = 0; i < 40; ++i) {
    numbers[i] = shapes[i % 3]->area(i * 7 % 23);
    areas.push_back(numbers[i] ^ seed);
    seen[i * 5 % 13] += ping(i % 9) + first(i) + sum(i);
  }
  std::sort(areas.begin(), areas.end(), [](int a, int b) { return a % 17 < b % 17; });
  std::qsort(numbers, 12, sizeof *numbers, compare);
  sink = areas[3] + seen[4];
}
