char *make(int size) {
  return new char[size];
}
