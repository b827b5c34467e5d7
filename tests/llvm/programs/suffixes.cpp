// Calls of `new`, each in a function whose symbol gets a suffix.
#include <coroutine>

char *volatile sink;

// The front end numbers the initializers, so the compiler knows them with their suffix.
char *first_global = new char[100];
char *second_global = new char[200];

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

struct Farewell {
  __attribute__((always_inline)) ~Farewell() { sink = new char[300]; }
};

__attribute__((noinline)) static Task work() {
  Farewell farewell;
  sink = new char[400];
  co_await std::suspend_always{};
}

__attribute__((cold, noinline)) void rare() { sink = nullptr; }

// Weak keeps it out of `main`. From a `noinline` function, nothing is outlined.
__attribute__((weak)) void split(int count) {
  if (count > 0) {
    rare();
    sink = new char[500];
    rare();
  }
  sink = nullptr;
}

static int once(int size) { return size; }
static int twice(int size) { return 2 * size; }

__attribute__((noinline)) static void special(int (*scale)(int)) { sink = new char[scale(600)]; }

int main(int argc, char **) {
  Task task = work();
  task.handle.resume();
  task.handle.destroy();
  split(argc);
  special(once);
  special(twice);
}
