// Calls the shim's operators by hand, and ends with an error if one misbehaves.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <set>
#include <thread>
#include <vector>

enum class __hot_cold_t : std::uint8_t {};
using Hint = __hot_cold_t;
using Align = std::align_val_t;
using std::nothrow;
using std::size_t;

void *operator new(size_t, Hint);
void *operator new[](size_t, Hint);
void *operator new(size_t, Align, Hint);
void *operator new[](size_t, Align, Hint);
void *operator new(size_t, const std::nothrow_t &, Hint) noexcept;
void *operator new[](size_t, const std::nothrow_t &, Hint) noexcept;
void *operator new(size_t, Align, const std::nothrow_t &, Hint) noexcept;
void *operator new[](size_t, Align, const std::nothrow_t &, Hint) noexcept;

constexpr Hint cold{1};
constexpr Hint not_cold{128};

void *before_main;
void allocate_early() { before_main = operator new(100, cold); }
// This runs before every constructor, the shim's included.
__attribute__((used, section(".init_array.00001"))) void (*const early)() = allocate_early;

std::uintptr_t page_of(void *block) { return reinterpret_cast<std::uintptr_t>(block) / 4096; }

void *checked(void *block, size_t size, size_t alignment) {
  assert(block && reinterpret_cast<std::uintptr_t>(block) % alignment == 0);
  return std::memset(block, 1, size);
}

void every_form(Hint hint) {
  for (size_t size : {0, 1, 16, 48, 1000, 5000, 100'000, 5'000'000}) {
    const size_t usual = size >= 16 ? 16 : 1;
    operator delete(checked(operator new(size, hint), size, usual), size);
    operator delete[](checked(operator new[](size, hint), size, usual), size);
    operator delete(checked(operator new(size, nothrow, hint), size, usual));
    operator delete[](checked(operator new[](size, nothrow, hint), size, usual), nothrow);
    for (size_t step : {32, 256, 4096, 65536}) {
      const Align align{step};
      operator delete(checked(operator new(size, align, hint), size, step), size, align);
      operator delete[](checked(operator new[](size, align, hint), size, step), size, align);
      operator delete(checked(operator new(size, align, nothrow, hint), size, step), align);
      operator delete[](checked(operator new[](size, align, nothrow, hint), size, step), align, nothrow);
    }
  }
}

// Also after cold blocks were freed, whose places the others must not take.
void pages_are_apart() {
  std::set<std::uintptr_t> cold_pages;
  std::vector<void *> others;
  for (int round = 0; round < 20'000; ++round) {
    cold_pages.insert(page_of(operator new(64, cold)));
    operator delete(operator new(64, cold), 64);
    others.push_back(operator new(64, not_cold));
    others.push_back(operator new(64));
  }
  for (void *block : others) assert(!cold_pages.count(page_of(block)));
}

int handler_calls;
void give_up_at_the_third_call() {
  if (++handler_calls % 3 == 0) std::set_new_handler(nullptr);
}

void exhaustion() {
  const size_t too_much = size_t{1} << 60;
  std::set_new_handler(give_up_at_the_third_call);
  assert(!operator new(too_much, nothrow, cold) && handler_calls == 3);
  std::set_new_handler(give_up_at_the_third_call);
  try {
    operator delete(operator new(too_much, Align{64}, cold));
    assert(false);
  } catch (const std::bad_alloc &) {
    assert(handler_calls == 6);
  }
  std::set_new_handler([] { throw std::bad_alloc(); });
  assert(!operator new[](SIZE_MAX, Align{64}, nothrow, cold));
  std::set_new_handler(nullptr);
}

struct AllocatesAtThreadExit {
  ~AllocatesAtThreadExit() { operator delete(checked(operator new(64, cold), 64, 16)); }
};

// Threads free each other's blocks and end, while the main thread forks.
void threads_and_forks() {
  std::atomic<void *> passed{nullptr};
  for (int round = 0; round < 10; ++round) {
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 4; ++thread)
      threads.emplace_back([&] {
        thread_local AllocatesAtThreadExit late;
        for (int block = 0; block < 2000; ++block)
          operator delete(passed.exchange(checked(operator new(64, cold), 64, 16)), 64);
      });
    const pid_t child = fork();
    if (child == 0) {
      operator delete(checked(operator new(64, cold), 64, 16));
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert(status == 0);
    for (std::thread &thread : threads) thread.join();
  }
}

int main() {
  operator delete(checked(before_main, 100, 16));
  operator delete(nullptr, 8);
  every_form(cold);
  every_form(not_cold);
  exhaustion();
  threads_and_forks();
  pages_are_apart();
}
