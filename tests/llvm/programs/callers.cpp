// Calls of `new` whose blocks are idle for one caller and busy for another. Each way from the
// callers to the call has its own size, so a sum of bytes tells which ways got their hint.
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

char *volatile kept;

template <int kibibytes> NOINLINE char *allocate() { return new char[kibibytes * 1024]; }

// Its constructor is inlined where an exception would have to free the object.
struct Record {
  char *text = new char[1024];
};
NOINLINE char *by_constructor() {
  Record *volatile record = new Record;
  return record->text;
}

struct Guard {
  ~Guard() { kept = nullptr; }
};
inline char *wrapper() { return allocate<2>(); }
NOINLINE char *past_destructor() {
  Guard guard;
  return wrapper();
}

struct Source {
  virtual char *get() = 0;
};
struct Heap : Source {
  char *get() override { return allocate<4>(); }
};
Source *volatile source = new Heap;
NOINLINE char *by_virtual_call() { return source->get(); }

char *(*volatile pointer)() = allocate<8>;
NOINLINE char *by_pointer() { return pointer(); }

NOINLINE char *by_tail_call() { return allocate<16>(); }

NOINLINE void keep(char *block) { kept = block; }

NOINLINE void use(volatile char *block) {
  for (int round = 0; round < 200; round++)
    for (int at = 0; at < 1024; at += 8) block[at]++;
}

int main() {
  keep(by_constructor());
  use(by_constructor());
  keep(past_destructor());
  use(past_destructor());
  keep(by_virtual_call());
  use(by_virtual_call());
  keep(by_pointer());
  use(by_pointer());
  keep(by_tail_call());
  use(by_tail_call());
  usleep(100000);
}
