// Functions that g++ gives no linkage name. Each allocates a number of bytes of its own.
#include <cstdlib>
#include <vector>

#define INLINE __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))

void *volatile sink;

namespace app {
namespace {
struct Local {
  char bytes[100];
  INLINE void fill(const std::vector<const char *> &) const { sink = malloc(1000); }
};
} // namespace

static inline INLINE void both(int size) { sink = malloc(size); }
void (*volatile pointer_to_both)(int) = both;

static OUTLINE void cloned(unsigned long size, const char *) { sink = malloc(size); }

OUTLINE void work() {
  std::vector<Local> locals;
  locals.reserve(60);
  sink = locals.data();
  Local().fill({});
  auto first = [](int size) INLINE { sink = malloc(size); };
  auto second = [](int size) OUTLINE { sink = malloc(size); };
  first(2000);
  second(3000);
  both(1500);
  pointer_to_both(2500);
  cloned(5000, "");
}
} // namespace app

int main() { app::work(); }
