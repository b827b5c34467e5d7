#include <jemalloc/jemalloc.h>
#include <sys/mman.h>

// Cold blocks get an arena of their own, in one range of addresses. By that range `delete` tells
// them, and keeps them out of the thread's cache, which would hand them to busy callers.
namespace {
namespace backend {

// They span nothing until the range is made.
std::atomic<std::uintptr_t> cold_start{0};
std::atomic<std::size_t> cold_length{0};
std::atomic<std::uintptr_t> first_unused{0};
unsigned cold_arena;
extent_hooks_t cold_hooks;

bool is_cold(void *block) {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  return address - cold_start.load(std::memory_order_relaxed) < cold_length.load(std::memory_order_relaxed);
}

// Hands the next part of the range to the arena, which reuses it from then on.
void *grow_arena(extent_hooks_t *, void *wanted_address, std::size_t size, std::size_t alignment,
                 bool *is_zeroed, bool *is_committed, unsigned) {
  if (wanted_address) return nullptr;
  const std::uintptr_t end = cold_start + cold_length;
  std::uintptr_t unused = first_unused;
  std::uintptr_t start;
  do {
    start = (unused + alignment - 1) & ~(alignment - 1);
    if (start > end || size > end - start) return nullptr;
  } while (!first_unused.compare_exchange_weak(unused, start + size));
  *is_zeroed = true;
  *is_committed = true;
  return reinterpret_cast<void *>(start);
}

bool make_cold_space() {
  extent_hooks_t *usual_hooks;
  std::size_t size = sizeof usual_hooks;
  if (mallctl("arena.0.extent_hooks", &usual_hooks, &size, nullptr, 0) != 0) return false;
  void *range = mmap(nullptr, cold_space_bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return false;
  first_unused = cold_start = reinterpret_cast<std::uintptr_t>(range);
  cold_length = cold_space_bytes;

  cold_hooks = *usual_hooks;
  cold_hooks.alloc = grow_arena;
  // Free pages still go back to the system, but the range must stay whole.
  cold_hooks.dalloc = nullptr;
  cold_hooks.destroy = nullptr;
  extent_hooks_t *hooks = &cold_hooks;
  size = sizeof cold_arena;
  return mallctl("arenas.create", &cold_arena, &size, &hooks, sizeof hooks) == 0;
}

void *allocate_cold(std::size_t size, std::size_t alignment) {
  const int aligned = alignment == unaligned ? 0 : MALLOCX_ALIGN(alignment);
  return mallocx(size, aligned | MALLOCX_ARENA(cold_arena) | MALLOCX_TCACHE_NONE);
}

// These are jemalloc's too, and have quicker paths than `mallocx`.
void *allocate(std::size_t size, std::size_t alignment) {
  return alignment == unaligned ? std::malloc(size) : aligned_alloc(alignment, size);
}

void release(void *block) {
  if (is_cold(block)) {
    dallocx(block, MALLOCX_TCACHE_NONE);
  } else {
    std::free(block);
  }
}

} // namespace backend
} // namespace
