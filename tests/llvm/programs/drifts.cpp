// A test edits this at its marks, and renames `scale`.
static volatile int sink;

__attribute__((noinline)) void note(int value) { sink = value; }
__attribute__((noinline)) void rare(int value) { sink += value; }

static void twice(int value) {
  // EDIT
  note(value);
  note(value + 1);
}

__attribute__((noinline)) void scale(int rounds) {
  for (int i = 0; i < rounds; ++i) {
    sink = sink * 3;
    // EDIT
    if (i % 8 == 0)
      rare(i);
    twice(i);
  }
  sink = rounds;
}

int main() {
  for (int rounds = 0; rounds < 30; ++rounds) {
    // EDIT
    scale(rounds);
    // EDIT
    note(rounds);
  }
}
