// Every shape of stack that symbolizing has to get right.

#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define KEPT __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

void *volatile sink;
void in_other_file(int size);

INLINED void leaf(int size) { sink = new char[size]; }
INLINED void middle(int size) { leaf(size); }
KEPT void top(int size) { middle(size); }

KEPT void recurse(int depth) {
  if (depth > 0)
    recurse(depth - 1);
  sink = std::malloc(24);
}

KEPT void unrolled() {
#pragma unroll
  for (int i = 0; i < 3; ++i)
    sink = new char[1001];
}

struct Base {
  KEPT Base() { sink = new long; }
};
struct Derived : virtual Base {
  KEPT Derived();
};
Derived::Derived() { sink = new short[9]; }
Derived global;

// The optimizer merges the two calls, and gives the result line 0.
KEPT void merged(int flag) {
  if (flag)
    sink = new char[77];
  else
    sink = new char[78];
}

KEPT void above_its_function() {
#line 3
  sink = new char[55];
#line 55
}

int main(int argc, char **) {
  for (int i = 0; i < argc; ++i)
    top(40);
  leaf(8);
  recurse(4);
  unrolled();
  merged(argc);
  above_its_function();
  in_other_file(32 * argc);
  sink = strdup("through libc");
  std::thread([] { top(300); }).join();
  std::map<std::string, std::vector<int>> table;
  for (int i = 0; i < 50; ++i)
    table[std::string(20 + i % 7, 'k')].push_back(i);
  if (argc > 1)
    sink = new Derived;
}
