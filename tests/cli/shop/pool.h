#include <cstddef>

// The two builds differ in what they inline. // b2
struct Pool {
  INLINING char *allocate(std::size_t size) { return new char[size]; }
};
