/* Random buffers of nested datatypes, each with a naive model: a flag for each byte of an arena. */
#ifndef MPIDBG_TESTS_RANDOM_BUFFER_H
#define MPIDBG_TESTS_RANDOM_BUFFER_H

#include "types/footprint.h"

enum { ARENA_BYTES = 1 << 13 };

struct random_buffer {
  struct layout layout;
  struct footprint footprint;
  bool has[ARENA_BYTES];
};

/* Within the arena that starts at that address. It does not touch the memory there. */
void random_buffer_init(struct random_buffer *buffer, uintptr_t arena);
void random_buffer_deinit(struct random_buffer *buffer);

#endif
