// Inlining, recursion, an indirect call and a tail call, in a loop of 150 rounds.
volatile int sink;

static inline __attribute__((always_inline)) int twice(int x) {
  sink = x;
  if (x & 4)
    sink = 2 * x;
  return sink;
}

__attribute__((noinline)) int descend(int depth) {
  if (depth == 0)
    return twice(sink);
  sink = descend(depth - 1);
  return sink + 1;
}

__attribute__((noinline)) int even(int x) { return twice(x) + 1; }
__attribute__((noinline)) int last(int x) { return sink = x + 3; }
__attribute__((noinline)) int odd(int x) { return last(x * 5); }
int (*volatile handlers[])(int) = {even, odd};

int helper(int x) {
  sink = handlers[x & 1](x);
  return sink;
}

int main() {
#pragma clang loop unroll(disable)
  for (int i = 0; i < 150; ++i) {
    sink = i;
    if (i % 7 == 0)
      descend(i % 4);
    helper(i);
  }
}
