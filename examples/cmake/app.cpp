// Busy and idle objects of one size, which an allocator would put side by side.
// Its arguments are the number of busy objects, and of rounds over them.
#include <cstdlib>

// MemProf credits a block with some of its neighbours' accesses, so the busy part is in the middle.
struct Record {
  long before[15];
  Record *next;
  long count;
  long after[15];
};

// Cold whoever calls it.
__attribute__((noinline)) Record *make_log_entry(Record *next) { return new Record{{}, next, 0, {}}; }

// Cold for one of its callers, so only a clone can have the hint.
__attribute__((noinline)) Record *make_record(Record *next) { return new Record{{}, next, 0, {}}; }

Record *busy;
Record *archived;
Record *logged;

__attribute__((noinline)) void add_busy() { busy = make_record(busy); }
__attribute__((noinline)) void add_archived() { archived = make_record(archived); }
__attribute__((noinline)) void add_logged() { logged = make_log_entry(logged); }

int main(int argc, char **argv) {
  const long count = argc > 1 ? std::atol(argv[1]) : 100;
  const long rounds = argc > 2 ? std::atol(argv[2]) : 10000;
  for (long i = 0; i < count; ++i) {
    add_busy();
    add_archived();
    add_logged();
  }
  for (long round = 0; round < rounds; ++round)
    for (Record *record = busy; record; record = record->next)
      ++record->count;
}
