// Loads two plugins in turn, and prints where each one was.
#include "common.h"
#include <dlfcn.h>

__attribute__((constructor)) static void program_starts(void) { sink = malloc(13); }
static void program_ends(void) { sink = malloc(14); }

int main(void) {
  atexit(program_ends);
  for (int i = 0; i < 6; ++i) {
    assert(!chdir("plugins"));
    void *plugin = dlopen(i % 2 ? "./two.so" : "./one.so", RTLD_NOW);
    assert(plugin && !chdir(".."));
    void (*enter)(void) = dlsym(plugin, "enter");
    printf("%p\n", enter);
    enter();
    dlclose(plugin);
  }
}
