// Writes samples of itself as perf's `--call-graph dwarf` has them, by single-stepping a child.
//
// Each is the address, the stack pointer, the frame pointer, r10, a size, and that much stack.

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

volatile long sink;

// This is in a file without tables.
void bare(void (*callback)(void));

KEPT void leaf(void) { sink++; }

// An aligned stack of unknown size makes GCC find its caller by r10.
KEPT void aligned(int size) {
  volatile char variable[size];
  volatile char wide[64] __attribute__((aligned(64)));
  variable[0] = wide[0] = 1;
  leaf();
}

// It needs so many registers that the frame pointer is one of them.
KEPT long crowded(void) {
  long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
  leaf();
  return ((((a * sink + b) * sink + c) * sink + d) * sink + e) * sink + f;
}

KEPT void clock_reader(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

KEPT void handler(int signal) { leaf(); }

KEPT void signaller(void) { kill(getpid(), SIGUSR1); }

KEPT void deep(void) {
  volatile char large[2 * COPIED];
  for (int at = 0; at < sizeof large; at += 2048) large[at] = 0;
  leaf();
}

KEPT void work(int size) {
  // Only its frame pointer leads to its caller, so each callee has to give that back.
  volatile char variable[size];
  variable[0] = 0;
  aligned(size);
  sink = crowded();
  bare(leaf);
  clock_reader();
  signaller();
  if (size > 1) deep();
}

int main(int count, char **arguments) {
  signal(SIGUSR1, handler);
  pid_t child = fork();
  if (child == 0) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    raise(SIGSTOP);
    work(count);
    _exit(0);
  }
  int status;
  char text[99];
  waitpid(child, &status, 0);
  sprintf(text, "cat /proc/%d/maps >maps", child);
  if (system(text)) return 1;
  sprintf(text, "/proc/%d/mem", child);
  int memory = open(text, O_RDONLY);
  unsigned long caller_sp = 0;
  while (WIFSTOPPED(status)) {
    struct user_regs_struct now;
    ptrace(PTRACE_GETREGS, child, 0, &now);
    if (now.rip == (unsigned long)work) caller_sp = now.rsp + 8;
    if (now.rsp == caller_sp) caller_sp = 0;
    if (caller_sp) {
      static unsigned long sample[5 + COPIED / 8];
      sample[0] = now.rip, sample[1] = now.rsp, sample[2] = now.rbp, sample[3] = now.r10;
      long size = pread(memory, sample + 5, COPIED, now.rsp);
      sample[4] = size < 0 ? 0 : size;
      fwrite(sample, 1, 40 + sample[4], stdout);
    }
    ptrace(PTRACE_SINGLESTEP, child, 0, WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0);
    waitpid(child, &status, 0);
  }
}
