// A lending library in miniature. Usage: library BOOKS SEARCHES

#include <cstdlib>
#include <cstring>
#include <vector>

struct Book {
  char *title;
  char *cover;
};

static std::vector<Book> catalog;
char *volatile last_seen;

// Inlined into both of its callers.
static inline char *copy_title(const char *text) {
  char *title = new char[48];
  std::strcpy(title, text);
  return title;
}

// Large, long-lived and never looked at: what a cold hint is for.
__attribute__((noinline)) char *load_cover() { return new char[4096]; }

__attribute__((noinline)) void load_catalog(int books) {
  catalog.reserve(books);
  for (int i = 0; i < books; ++i)
    catalog.push_back({copy_title("A History of Heaps"), load_cover()});
}

// Grows a vector one element at a time.
__attribute__((noinline)) int search(const char *words) {
  char *query = last_seen = copy_title(words);
  std::vector<const Book *> hits;
  for (const Book &book : catalog)
    if (std::strstr(book.title, query))
      hits.push_back(&book);
  delete[] query;
  return hits.size();
}

__attribute__((noinline)) void print_receipt(int depth) {
  if (depth > 0)
    print_receipt(depth - 1);
  std::free(last_seen = static_cast<char *>(std::malloc(100)));
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  load_catalog(std::atoi(argv[1]));
  for (int i = std::atoi(argv[2]); i > 0; --i)
    search("Heaps");
  print_receipt(2);
}
