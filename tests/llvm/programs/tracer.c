// Prints what `perf script` would, had the machine recorded branches, by single-stepping.
// Usage: tracer branches|stacks PERIOD PROGRAM
// A sample follows every PERIOD-th taken branch, from the program's entry point on.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RING = 16 };
enum kind { OTHER, CALL, JUMP, CONDITIONAL };
typedef unsigned long word;

static pid_t child;
static struct user_regs_struct registers;

static FILE *open_proc(const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", child, name);
  return fopen(path, "r");
}

static int resume(int request) {
  int status;
  ptrace(request, child, 0, 0);
  waitpid(child, &status, 0);
  return WIFSTOPPED(status) && ptrace(PTRACE_GETREGS, child, 0, &registers) == 0;
}

// The dynamic loader alone would take seconds to step through.
static void run_to_entry(void) {
  FILE *vector = open_proc("auxv");
  word pair[2];
  while (fread(pair, sizeof pair, 1, vector) && pair[0] != AT_ENTRY) {}
  word original = ptrace(PTRACE_PEEKTEXT, child, pair[1], 0);
  ptrace(PTRACE_POKETEXT, child, pair[1], (original & ~0xFFul) | 0xCC);
  resume(PTRACE_CONT);
  ptrace(PTRACE_POKETEXT, child, pair[1], original);
  registers.rip = pair[1];
  ptrace(PTRACE_SETREGS, child, 0, &registers);
}

static void print_mappings(void) {
  FILE *maps = open_proc("maps");
  char line[1024], modes[8], path[1024];
  word start, end, offset;
  while (fgets(line, sizeof line, maps))
    if (sscanf(line, "%lx-%lx %s %lx %*s %*s %s", &start, &end, modes, &offset, path) == 5 && modes[2] == 'x')
      printf("PERF_RECORD_MMAP2 %d/%d: [0x%lx(0x%lx) @ %#lx fe:00 1 0]: %s %s\n", child, child, start,
             end - start, offset, modes, path);
}

// A return counts as a jump. `length` is set for a conditional branch.
static enum kind classify(word address, word *length) {
  word bytes = ptrace(PTRACE_PEEKTEXT, child, address, 0);
  unsigned char *start = (unsigned char *)&bytes, *code = start;
  while (code < start + 6 && ((*code & 0xF0) == 0x40 || memchr("\x2E\x3E\x66\x67\xF2\xF3", *code, 6))) ++code;
  int extension = code[1] >> 3 & 7, is_long = code[0] == 0x0F && (code[1] & 0xF0) == 0x80;
  *length = code - start + (is_long ? 6 : 2);
  if (*code == 0xE8 || (*code == 0xFF && extension == 2)) return CALL;
  if (memchr("\xC2\xC3\xE9\xEB", *code, 4) || (*code == 0xFF && extension == 4)) return JUMP;
  return is_long || (*code & 0xF0) == 0x70 || (*code & 0xFC) == 0xE0 ? CONDITIONAL : OTHER;
}

int main(int count, char **arguments) {
  if (count < 4) return 2;
  int has_stacks = !strcmp(arguments[1], "stacks"), period = atoi(arguments[2]);
  if (!(child = fork())) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(arguments[3], arguments + 3);
    _exit(2);
  }
  wait(0);
  run_to_entry();
  print_mappings();

  static struct { word from, to; } ring[RING];
  static struct { word address, pointer; } stack[4096];
  int taken = 0, depth = 0;
  for (;;) {
    word from = registers.rip, length;
    enum kind kind = classify(from, &length);
    if (!resume(PTRACE_SINGLESTEP)) return taken == 0;
    word to = registers.rip;
    if (kind == OTHER || (kind == CONDITIONAL && to == from + length)) continue;
    while (depth && stack[depth - 1].pointer < registers.rsp) --depth;
    if (kind == CALL) {
      stack[depth].address = ptrace(PTRACE_PEEKDATA, child, registers.rsp, 0);
      stack[depth++].pointer = registers.rsp;
    }
    ring[taken % RING].from = from;
    ring[taken++ % RING].to = to;
    if (taken % period) continue;

    printf(has_stacks ? "\t%16lx\n" : " %16lx", to);
    for (int frame = depth - 1; has_stacks && frame >= 0; --frame) printf("\t%16lx\n", stack[frame].address);
    for (int record = taken - 1; record >= 0 && record >= taken - RING; --record)
      printf(" 0x%lx/0x%lx/P/-/-/0 ", ring[record % RING].from, ring[record % RING].to);
    printf(has_stacks ? "\n\n" : "\n");
  }
}
