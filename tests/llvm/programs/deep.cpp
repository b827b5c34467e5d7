// Allocates at every depth up to 60.

void *volatile sink;

__attribute__((noinline)) void descend(int depth) {
  if (depth > 0)
    descend(depth - 1);
  sink = new char[16];
}

int main() { descend(60); }
