// Calls the library that it was linked to, or else the one that its argument names.
#include <dlfcn.h>

char *volatile sink;

int main(int argc, char **argv) {
  void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : RTLD_DEFAULT;
  sink = reinterpret_cast<char *(*)()>(dlsym(library, "from_library"))();
  sink = new char[55];
}
