// A shop at two commits. The first lacks each line that ends in the second's name.
// Usage: shop REQUESTS

#include <cstdlib>
#include <unistd.h>

#include <pool.h>

#define CALLED __attribute__((noinline))

Pool pool;
char *volatile last_seen;
char *volatile catalog[100];

CALLED void load_catalog() {
  for (auto &item : catalog)
    item = pool.allocate(4096);
}

CALLED void drop_catalog() {
  for (auto &item : catalog)
    delete[] item;
}

CALLED void parse(int depth) {
  if (depth > 0)
    parse(depth - 1);
  delete[] (last_seen = pool.allocate(64));
}

CALLED void search(const char *) {
  for (int page = 0; page < 2; ++page) // b2
    delete[] (last_seen = new char[256]);
  delete[] (last_seen = new char[16]);
}

CALLED void suggest() { delete[] (last_seen = pool.allocate(1000)); } // b2

CALLED void serve() {
  parse(1);
  suggest(); // b2
  search("heaps");
}

int main(int, char **argv) {
  load_catalog();
  for (int i = std::atoi(argv[1]); i > 0; --i)
    serve();
  sleep(2); // b2
  drop_catalog();
}
