#include <mimalloc.h>

// Cold blocks get heaps in an arena that no other heap may use. A second heap alone would take
// its pages from among the others.
namespace {
namespace backend {

mi_arena_id_t cold_arena;

bool make_cold_space() {
  constexpr bool commits = false;
  constexpr bool allows_huge_pages = false;
  constexpr bool is_exclusive = true;
  return mi_reserve_os_memory_ex(cold_space_bytes, commits, allows_huge_pages, is_exclusive, &cold_arena) == 0;
}

// From mimalloc 3.2 on, threads can share a heap. The number has been written in two ways.
#if MI_MALLOC_VERSION >= 30200 || (MI_MALLOC_VERSION >= 3200 && MI_MALLOC_VERSION < 4000)
std::atomic<mi_heap_t *> shared_heap{nullptr};

mi_heap_t *cold_heap() {
  if (mi_heap_t *known = shared_heap.load(std::memory_order_acquire)) return known;
  mi_heap_t *made = mi_heap_new_in_arena(cold_arena);
  mi_heap_t *other = nullptr;
  if (shared_heap.compare_exchange_strong(other, made)) return made;
  if (made) mi_heap_delete(made);
  return other;
}
#else
thread_local bool has_thread_ended = false;

// mimalloc deletes a thread's heaps after this is destroyed. Their blocks live on.
struct ThreadHeap {
  mi_heap_t *heap = mi_heap_new_in_arena(cold_arena);
  ~ThreadHeap() { has_thread_ended = true; }
};

mi_heap_t *cold_heap() {
  if (has_thread_ended) return nullptr;
  thread_local ThreadHeap own;
  return own.heap;
}
#endif

void *allocate_cold(std::size_t size, std::size_t alignment) {
  mi_heap_t *heap = cold_heap();
  if (!heap) return nullptr;
  return alignment == unaligned ? mi_heap_malloc(heap, size) : mi_heap_malloc_aligned(heap, size, alignment);
}

void *allocate(std::size_t size, std::size_t alignment) {
  return alignment == unaligned ? mi_malloc(size) : mi_malloc_aligned(size, alignment);
}

// A block goes back to the page that it came from.
void release(void *block) { mi_free(block); }

} // namespace backend
} // namespace
