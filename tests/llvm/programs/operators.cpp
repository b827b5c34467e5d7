// Every form of new and delete. With REPLACES, the program has its own plain pair of them.
#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <new>

#define OWNER extern "C" __attribute__((noinline)) void

void *volatile sink;
volatile std::size_t huge = SIZE_MAX / 4;
constexpr std::align_val_t wide{64};
constexpr std::size_t size = 512;
using std::nothrow;

#ifdef REPLACES
static int own_calls;
void *operator new(std::size_t size) {
  ++own_calls;
  return std::malloc(size);
}
void operator delete(void *block) noexcept {
  ++own_calls;
  std::free(block);
}
#endif

// Makes three blocks, and deletes two.
#define FORM(name, alignment, make, drop)                                                          \
  OWNER name() {                                                                                   \
    for (int i = 0; i < 3; ++i) {                                                                  \
      void *block = sink = make;                                                                   \
      assert(reinterpret_cast<std::uintptr_t>(block) % alignment == 0);                            \
      if (i > 0)                                                                                   \
        drop;                                                                                      \
    }                                                                                              \
  }

FORM(form_1, 16, operator new(size), operator delete(block))
FORM(form_2, 16, operator new[](size), operator delete[](block))
FORM(form_3, 16, operator new(size), operator delete(block, size))
FORM(form_4, 16, operator new[](size), operator delete[](block, size))
FORM(form_5, 16, operator new(size, nothrow), operator delete(block, nothrow))
FORM(form_6, 16, operator new[](size, nothrow), operator delete[](block, nothrow))
FORM(form_7, 64, operator new(size, wide), operator delete(block, wide))
FORM(form_8, 64, operator new[](size, wide), operator delete[](block, wide))
FORM(form_9, 64, operator new(size, wide), operator delete(block, size, wide))
FORM(form_10, 64, operator new[](size, wide), operator delete[](block, size, wide))
FORM(form_11, 64, operator new(size, wide, nothrow), operator delete(block, wide, nothrow))
FORM(form_12, 64, operator new[](size, wide, nothrow), operator delete[](block, wide, nothrow))

static int handled;

OWNER handler() {
  sink = std::malloc(33);
  if (++handled == 2)
    std::set_new_handler(nullptr);
}

OWNER after_failure() { sink = operator new(44); }

// Returns what happened as a number, to compare with a run without the recorder.
static int exhaust() {
  std::set_new_handler(handler);
  int caught = 0;
  try {
    sink = operator new(huge);
  } catch (const std::bad_alloc &) {
    caught = 1;
  }
  assert(!operator new[](huge, nothrow));
  after_failure();
  return 10 * handled + caught;
}

extern "C" int enter(int exhausts) {
  form_1(), form_2(), form_3(), form_4(), form_5(), form_6();
  form_7(), form_8(), form_9(), form_10(), form_11(), form_12();
#ifdef REPLACES
  return own_calls;
#endif
  return exhausts ? exhaust() : 0;
}

int main(int argc, char **) { return enter(argc > 1); }
