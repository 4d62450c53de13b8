/* Lets a test hold a program at a known point, and let it go on. */
#ifndef GATE_H
#define GATE_H

#include <stdio.h>
#include <unistd.h>

static inline void say_ready(void) {
  puts("ready");
  fflush(stdout);
}

/* Returns once the test has made the file. */
static inline void pass_gate(const char *name) {
  while (access(name, F_OK) != 0)
    usleep(2000);
}

#endif
