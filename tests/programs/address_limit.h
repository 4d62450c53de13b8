/* Stands in for the size of a node. */
#ifndef ADDRESS_LIMIT_H
#define ADDRESS_LIMIT_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Lets the process map only so many bytes more. */
static inline void leave_room(size_t bytes) {
  size_t pages = 0;
  FILE *sizes = fopen("/proc/self/statm", "r");
  if (!sizes || fscanf(sizes, "%zu", &pages) != 1)
    abort();
  fclose(sizes);
  struct rlimit limit = {pages * getpagesize() + bytes, pages * getpagesize() + bytes};
  setrlimit(RLIMIT_AS, &limit);
}

#endif
