// Calls each library that its arguments name, and unloads all but the last.
#include <dlfcn.h>

char *volatile sink;

int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    void *library = dlopen(argv[i], RTLD_NOW);
    if (auto call = dlsym(library, "from_library")) sink = reinterpret_cast<char *(*)()>(call)();
    if (i + 1 < argc) dlclose(library);
  }
}
