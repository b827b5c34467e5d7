// Spends its time in known places: virtual calls, a thread, a forked child, and the kernel.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <vector>

struct Step {
  virtual long apply(long value) = 0;
};

struct Slow : Step {
  long apply(long value) override {
    for (int i = 0; i < 30; ++i) value = (value & 0xffff) * 31 + (value >> 3);
    return value;
  }
};

struct Quick : Step {
  long apply(long value) override {
    for (int i = 0; i < 10; ++i) value = (value & 0xffff) * 17 + (value >> 5);
    return value;
  }
};

static long mix(long value) {
  return value ^ (value >> 7) ^ (value * 11);
}

__attribute__((noinline)) long work(Step **steps, int rounds) {
  long sum = 0;
  for (int i = 0; i < rounds; ++i)
    sum = mix(steps[i % 4 == 0]->apply(sum + i));
  return sum;
}

__attribute__((noinline)) void touch_pages() {
  for (int i = 0; i < 2; ++i) {
    std::vector<char> pages(40 << 20, i);
    asm volatile("" : : "r"(pages.data()) : "memory");
  }
}

int main() {
  Slow slow;
  Quick quick;
  Step *steps[] = {&slow, &quick};
  std::thread toucher(touch_pages);
  long sum = work(steps, 4000000);
  toucher.join();
  if (fork() == 0) return work(steps, 1000000) == 1;
  wait(nullptr);
  std::fprintf(stderr, "%ld\n", sum);
}
