// Starts itself in every way. Each child leaks as many bytes as the number of its way, and prints
// how many variables its environment has.
#include "common.h"
#include <spawn.h>
#include <sys/syscall.h>

#define SELF "./starts"

static int variables(void) {
  int count = 0;
  while (environ && environ[count])
    ++count;
  return count;
}

static void replace(int way, char **words) {
  char *number = words[1];
  switch (way) {
  case 1: execl(SELF, SELF, number, "b", "c", "d", "e", "f", NULL); break;
  case 2: execlp(SELF, SELF, number, NULL); break;
  case 3: execle(SELF, SELF, number, "b", "c", "d", "e", "f", NULL, environ); break;
  case 4: execv(SELF, words); break;
  case 5: execvp(SELF, words); break;
  case 6: execvpe(SELF, words, environ); break;
  case 7: execve(SELF, words, environ); break;
  case 8: fexecve(open(SELF, O_RDONLY), words, environ); break;
  case 9: execveat(AT_FDCWD, SELF, words, environ, 0); break;
  }
  _exit(1);
}

int main(int argc, char **argv) {
  if (argc > 1) {
    assert(argc == 2 || (argc == 7 && !strcmp(argv[6], "f")));
    leak(atoi(argv[1]));
    printf("%s: %d\n", argv[1], variables());
    return 0;
  }
  int at_start = variables();
  leak(1000);
  void *inherited = malloc(2000);
  assert(execl("./missing", "missing", NULL) == -1 && errno == ENOENT);
  for (int way = 1; way <= 16; ++way) {
    char number[12], *words[] = {SELF, number, NULL};
    sprintf(number, "%d", way);
    pid_t child = 0;
    if (way <= 9) {
      if (!(child = fork()))
        replace(way, words);
    } else if (way == 10) {
      if (!(child = vfork()))
        replace(4, words);
    } else if (way <= 12) {
      assert(!(way == 11 ? posix_spawn : posix_spawnp)(&child, SELF, NULL, NULL, words, environ));
    } else if (way == 13) {
      assert(!system(SELF " 13"));
    } else if (way == 14) {
      assert(!pclose(popen(SELF " 14", "w")));
    } else if (!(child = way == 15 ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))) {
      free(inherited);
      leak(way);
      _exit(0);
    }
    int status;
    assert(!child || (waitpid(child, &status, 0) == child && !status));
    assert(variables() == at_start);
  }
  free(inherited);
}
