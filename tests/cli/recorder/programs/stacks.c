// Stacks that are hard to follow. The size of each block tells them apart.
#include "common.h"
#include <alloca.h>
#include <ucontext.h>

OWNER void descend(int depth, size_t size) {
  if (depth > 1)
    descend(depth - 1, size);
  else
    leak(size);
  sink = NULL;
}

static volatile size_t size_in_handler;

OWNER void handler(int number) { leak(size_in_handler); }

OWNER void interrupted(size_t size, int flags) {
  size_in_handler = size;
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
  raise(SIGUSR1);
}

OWNER void realigns(size_t size) {
  _Alignas(128) char aligned[128];
  sink = aligned;
  sink = alloca(size);
  leak(size);
}

OWNER void coroutine(void) { leak(6); }

OWNER void switches(void) {
  static char stack[1 << 16];
  static ucontext_t outside, inside;
  getcontext(&inside);
  inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  inside.uc_link = &outside;
  makecontext(&inside, coroutine, 0);
  swapcontext(&outside, &inside);
}

// Their frames are alike, so only the return address tells their stacks apart.
OWNER void left(void) { descend(2, 7); }
OWNER void right(void) { descend(2, 8); }

int main(void) {
  static char other_stack[1 << 16];
  descend(1000, 1);
  descend(1500, 2);
  interrupted(3, 0);
  sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
  interrupted(4, SA_ONSTACK);
  realigns(5);
  switches();
  left();
  right();
}
