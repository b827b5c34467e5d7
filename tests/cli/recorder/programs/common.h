#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// A function that keeps its own frame, and so owns its blocks.
#define OWNER __attribute__((noinline))
#define MODE(name) (argc > 1 && !strcmp(argv[1], name))

void *volatile sink;

OWNER void leak(size_t size) { sink = malloc(size); }
