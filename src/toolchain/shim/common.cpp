// Gives clang's hinted forms of `operator new` to an allocator, so that cold blocks get pages of
// their own. Written by `memprof-db shim`; it needs C++17.
//
// Compile it into the executable, and link with -l@ALLOCATOR@. It replaces every form of `new` and
// `delete`, so the program cannot have replacements of its own.
//
//   MEMPROF_SHIM_REPORT=1   prints the blocks and bytes of each hint at exit
//   MEMPROF_SHIM_OFF=1      ignores the hints, for a comparison with the same binary

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

// The last argument of a hinted call: 0 is the coldest, and 255 the hottest.
enum class __hot_cold_t : std::uint8_t {};

// Only address space: a page costs memory once it is used. Cold blocks that do not fit here go
// with the others.
constexpr std::size_t cold_space_bytes = std::size_t{16} << 30;
// Stands for the alignment of plain `new`.
constexpr std::size_t unaligned = 0;

@BACKEND@
namespace {

enum Hint { cold, not_cold, ambiguous, hot, unhinted, hint_count };
constexpr const char *hint_names[hint_count] = {"cold", "notcold", "ambiguous", "hot", "unhinted"};

Hint hint_of(__hot_cold_t hot_cold) {
  constexpr int clangs_not_cold = 128;
  constexpr int clangs_ambiguous = 222;
  const int value = static_cast<int>(hot_cold);
  if (value < clangs_not_cold) return cold;
  if (value < clangs_ambiguous) return not_cold;
  return value == clangs_ambiguous ? ambiguous : hot;
}

struct Tally {
  std::atomic<std::uint64_t> blocks{0};
  std::atomic<std::uint64_t> bytes{0};

  void add(std::size_t size) {
    blocks.fetch_add(1, std::memory_order_relaxed);
    bytes.fetch_add(size, std::memory_order_relaxed);
  }
  void clear() {
    blocks = 0;
    bytes = 0;
  }
  void print(const char *name) const {
    std::fprintf(stderr, "memprof shim: %-10s %16ju bytes in %ju blocks\n", name,
                 std::uintmax_t{bytes}, std::uintmax_t{blocks});
  }
};

Tally by_hint[hint_count];
Tally kept_apart;

struct Settings {
  bool reports;
  bool separates;
};

bool is_set(const char *variable) {
  const char *value = std::getenv(variable);
  return value && *value && std::strcmp(value, "0") != 0;
}

// Made on first use, since a library's constructor may allocate before any of ours has run.
const Settings &settings() {
  static const Settings made{is_set("MEMPROF_SHIM_REPORT"),
                             !is_set("MEMPROF_SHIM_OFF") && backend::make_cold_space()};
  return made;
}

void clear_tallies() {
  for (Tally &tally : by_hint) tally.clear();
  kept_apart.clear();
}

__attribute__((constructor(101))) void start() {
  // This also makes the settings before there are threads, so no `fork` can find them half made.
  if (settings().reports) pthread_atfork(nullptr, nullptr, clear_tallies);
}

__attribute__((destructor(101))) void report() {
  if (!settings().reports) return;
  for (int hint = 0; hint < hint_count; ++hint) by_hint[hint].print(hint_names[hint]);
  kept_apart.print("kept apart");
}

// Null if there is no memory.
void *try_allocate(std::size_t size, std::size_t alignment, Hint hint) {
  const Settings &current = settings();
  // Even empty blocks must have distinct addresses.
  const std::size_t needed = size ? size : 1;
  void *block = nullptr;
  if (hint == cold && current.separates) {
    block = backend::allocate_cold(needed, alignment);
    if (block && current.reports) kept_apart.add(size);
  }
  if (!block) block = backend::allocate(needed, alignment);
  if (block && current.reports) by_hint[hint].add(size);
  return block;
}

// Null if there is no memory, and no new-handler to free some. The handler may throw.
void *allocate_with_handler(std::size_t size, std::size_t alignment, Hint hint) {
  for (;;) {
    if (void *block = try_allocate(size, alignment, hint)) return block;
    const std::new_handler handler = std::get_new_handler();
    if (!handler) return nullptr;
    handler();
  }
}

void *or_throw(std::size_t size, std::size_t alignment, Hint hint) {
  if (void *block = allocate_with_handler(size, alignment, hint)) return block;
#ifdef __cpp_exceptions
  throw std::bad_alloc();
#else
  std::abort();
#endif
}

void *or_null(std::size_t size, std::size_t alignment, Hint hint) noexcept {
#ifdef __cpp_exceptions
  try {
    return allocate_with_handler(size, alignment, hint);
  } catch (...) {
    return nullptr;
  }
#else
  return allocate_with_handler(size, alignment, hint);
#endif
}

} // namespace

// With link-time optimization the hinted calls appear late. Until then the hinted forms must not
// be dropped as unused, nor the plain ones inlined.
#define KEPT __attribute__((used, noinline, visibility("default")))

using Size = std::size_t;
using Align = std::align_val_t;
using NoThrow = const std::nothrow_t &;
using HotCold = __hot_cold_t;

KEPT void *operator new(Size n, HotCold h) { return or_throw(n, unaligned, hint_of(h)); }
KEPT void *operator new[](Size n, HotCold h) { return or_throw(n, unaligned, hint_of(h)); }
KEPT void *operator new(Size n, Align a, HotCold h) { return or_throw(n, Size(a), hint_of(h)); }
KEPT void *operator new[](Size n, Align a, HotCold h) { return or_throw(n, Size(a), hint_of(h)); }
KEPT void *operator new(Size n, NoThrow, HotCold h) noexcept { return or_null(n, unaligned, hint_of(h)); }
KEPT void *operator new[](Size n, NoThrow, HotCold h) noexcept { return or_null(n, unaligned, hint_of(h)); }
KEPT void *operator new(Size n, Align a, NoThrow, HotCold h) noexcept { return or_null(n, Size(a), hint_of(h)); }
KEPT void *operator new[](Size n, Align a, NoThrow, HotCold h) noexcept { return or_null(n, Size(a), hint_of(h)); }

KEPT void *operator new(Size n) { return or_throw(n, unaligned, unhinted); }
KEPT void *operator new[](Size n) { return or_throw(n, unaligned, unhinted); }
KEPT void *operator new(Size n, Align a) { return or_throw(n, Size(a), unhinted); }
KEPT void *operator new[](Size n, Align a) { return or_throw(n, Size(a), unhinted); }
KEPT void *operator new(Size n, NoThrow) noexcept { return or_null(n, unaligned, unhinted); }
KEPT void *operator new[](Size n, NoThrow) noexcept { return or_null(n, unaligned, unhinted); }
KEPT void *operator new(Size n, Align a, NoThrow) noexcept { return or_null(n, Size(a), unhinted); }
KEPT void *operator new[](Size n, Align a, NoThrow) noexcept { return or_null(n, Size(a), unhinted); }

KEPT void operator delete(void *p) noexcept { backend::release(p); }
KEPT void operator delete[](void *p) noexcept { backend::release(p); }
KEPT void operator delete(void *p, Size) noexcept { backend::release(p); }
KEPT void operator delete[](void *p, Size) noexcept { backend::release(p); }
KEPT void operator delete(void *p, Align) noexcept { backend::release(p); }
KEPT void operator delete[](void *p, Align) noexcept { backend::release(p); }
KEPT void operator delete(void *p, Size, Align) noexcept { backend::release(p); }
KEPT void operator delete[](void *p, Size, Align) noexcept { backend::release(p); }
KEPT void operator delete(void *p, NoThrow) noexcept { backend::release(p); }
KEPT void operator delete[](void *p, NoThrow) noexcept { backend::release(p); }
KEPT void operator delete(void *p, Align, NoThrow) noexcept { backend::release(p); }
KEPT void operator delete[](void *p, Align, NoThrow) noexcept { backend::release(p); }
