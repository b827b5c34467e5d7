// Allocates only through GLib and glibc.
#define _GNU_SOURCE
#include <glib.h>
#include <stdio.h>
#include <string.h>

void *volatile sink;
char text[3000];

__attribute__((noinline)) void by_glib(void) {
  sink = g_malloc0(1000);
  sink = g_strdup(text);
}

__attribute__((noinline)) void by_glibc(void) { sink = strdup(text); }

int main(void) {
  memset(text, 'x', sizeof text - 1);
  by_glib();
  by_glibc();
}
