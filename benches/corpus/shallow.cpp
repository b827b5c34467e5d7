// A program with shallow stacks: three levels of 44 calls give 85,184 contexts of five frames.
#include <utility>

char *volatile sink;

template <int Level, int Index> __attribute__((noinline)) void step();

template <int Level, int... Indexes> __attribute__((always_inline)) void all(std::integer_sequence<int, Indexes...>) {
  (step<Level, Indexes>(), ...);
}

template <int Level, int Index> void step() {
  if constexpr (Level == 0) {
    sink = new char[8 + Index];
    sink[0] = 1;
    delete[] sink;
  } else {
    all<Level - 1>(std::make_integer_sequence<int, 44>());
  }
}

int main() { step<3, 0>(); }
