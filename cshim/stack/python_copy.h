/* The calling thread's Python frames with copies of their names, since their code may be gone by
 * the time that they are needed. Equal stacks give equal bytes. Takes no lock and no memory. */
#ifndef MPIDBG_STACK_PYTHON_COPY_H
#define MPIDBG_STACK_PYTHON_COPY_H

#include "base/shim.h"

enum { PYTHON_COPY_TEXT_BYTES = 1536 };

struct python_copy {
  uint32_t depth;
  struct python_copied_place {
    struct mpidbg_text file, function;
    int line;
  } places[MPIDBG_PYTHON_DEPTH];
  char texts[PYTHON_COPY_TEXT_BYTES]; /* those of the places, end to end */
};

void python_copy_take(struct python_copy *copy);

uint64_t python_copy_hash(const struct python_copy *copy, uint64_t hash);

/* As an incident has them. Returns the depth. */
unsigned python_copy_spell_out(const struct python_copy *copy, struct mpidbg_python_place *places);

#endif
