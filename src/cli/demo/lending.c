// The lending library in C, for the demo to record. build.rs compiles it.

#include <stdlib.h>
#include <string.h>

enum { BOOKS = 64, SEARCHES = 10 };

struct book {
  char *title;
  char *cover;
};

static struct book *catalog;

static char *load_cover(void) { return malloc(4096); }

static void load_catalog(void) {
  catalog = calloc(BOOKS, sizeof *catalog);
  for (int i = 0; i < BOOKS; ++i)
    catalog[i] = (struct book){strdup("A History of Heaps"), load_cover()};
}

// Grows its list by one element at a time.
static int find_books(const char *words) {
  struct book **hits = NULL;
  int count = 0;
  for (int i = 0; i < BOOKS; ++i)
    if (strstr(catalog[i].title, words)) {
      hits = realloc(hits, (count + 1) * sizeof *hits);
      hits[count++] = &catalog[i];
    }
  free(hits);
  return count;
}

// Forgets the covers.
static void close_catalog(void) {
  for (int i = 0; i < BOOKS; ++i)
    free(catalog[i].title);
  free(catalog);
}

int main(void) {
  load_catalog();
  for (int i = 0; i < SEARCHES; ++i)
    find_books("Heaps");
  close_catalog();
  return 0;
}
