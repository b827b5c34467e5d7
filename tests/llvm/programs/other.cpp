extern void *volatile sink;

void in_other_file(int size) { sink = new char[size]; }
