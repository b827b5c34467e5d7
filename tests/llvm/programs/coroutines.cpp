// Coroutines, which the compiler splits into a ramp and copies named .resume, .destroy and .cleanup.
#include <coroutine>
#include <utility>

volatile int sink;

__attribute__((noinline)) void work(int n) {
  for (int i = 0; i < n % 4; ++i) sink = sink + i;
}

static inline void folded(int n) {
  if (n % 3) work(n);
  sink = n;
}

struct Guard {
  ~Guard() { work(3); }
};

struct Task {
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  // Goes straight on to whoever waits, by a tail call.
  struct Finish : std::suspend_always {
    std::coroutine_handle<> await_suspend(Handle own) noexcept { return own.promise().waiter; }
  };

  struct promise_type {
    int value = 0;
    std::coroutine_handle<> waiter = std::noop_coroutine();
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    Finish final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int n) { value = n; return {}; }
    void return_value(int n) { value = n; }
    void unhandled_exception() {}
  };

  Handle handle;
  explicit Task(Handle handle) : handle(handle) {}
  Task(Task &&other) : handle(std::exchange(other.handle, {})) {}
  ~Task() { if (handle) handle.destroy(); }

  bool await_ready() { return false; }
  Handle await_suspend(std::coroutine_handle<> waiter) {
    handle.promise().waiter = waiter;
    return handle;
  }
  int await_resume() { return handle.promise().value; }
};

__attribute__((noinline)) Task numbers(int count) {
  Guard guard;
  for (int n = 0; n < count; ++n) {
    folded(n);
    co_yield n;
  }
  co_return 0;
}

// Its frame is elided where it is inlined, and then the .cleanup copy runs.
static Task few(int n) {
  Guard guard;
  co_yield n;
  folded(n);
  co_return n;
}

#ifndef INLINE_RAMP
__attribute__((noinline))
#endif
Task inner(int n) {
  folded(n);
  co_return n + 1;
}

__attribute__((noinline)) Task outer(int count) {
  int sum = 0;
  for (int n = 0; n < count; ++n) sum += co_await inner(n);
  co_return sum;
}

int main() {
  for (int round = 0; round < 6; ++round) {
    Task counting = numbers(round + 5);
    while (!counting.handle.done()) counting.handle.resume();
    Task small = few(round);
    small.handle.resume();
    if (round % 2) small.handle.resume();
    outer(round + 2).handle.resume();
  }
}
