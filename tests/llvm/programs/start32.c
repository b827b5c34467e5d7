// Stands in for the C library's start-up files, which are not installed for 32 bits.
int main(int, char **), __cxa_atexit(void (*)(void), void *, void *);
void exit(int), abort(void);
extern void (*__init_array_start[])(void), (*__init_array_end[])(void);

int atexit(void (*handler)(void)) { return __cxa_atexit(handler, 0, 0); }
void __stack_chk_fail_local(void) { abort(); }

__attribute__((force_align_arg_pointer)) void _start(void) {
  for (void (**init)(void) = __init_array_start; init < __init_array_end; init++)
    (*init)();
  exit(main(1, 0));
}
