// Touches the first 8 bytes of an object 3 times, and the third 5 times.

int main() {
  volatile long *object = new long[4];
  for (int i = 0; i < 3; ++i)
    object[0] = i;
  for (int i = 0; i < 5; ++i)
    object[2] = i;
  delete[] object;
}
