// Virtual calls and copies, with equal counts among their targets and sizes.
#include <cstring>

struct Step {
  virtual long apply(long) = 0;
};
template <int N> struct Add : Step {
  long apply(long value) override { return value * N + N; }
};

char from[600], to[600];

__attribute__((noinline)) long apply(Step *step, long value) { return step->apply(value) + 1; }
__attribute__((noinline)) void copy(int size) { memcpy(to, from, size); }

static bool is_odd_case(int a, int b) {
  if ((a > 3 && b > 1) || a == 7) return true;
  for (int i = 0; i < b; i++)
    if (i == a || i > 100) return true;
  return false;
}

int main(int count, char **) {
  Add<1> one;
  Add<2> two;
  Add<3> three;
  Step *steps[] = {&three, &one, &two};
  long sum = 0;
  for (int i = 0; i < 6000 * count; i++) {
    sum += apply(steps[i % 3], i) + is_odd_case(i, count);
    copy(i % 2 ? 3 : 8);
  }
  return sum == 1;
}
