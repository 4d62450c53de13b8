/* The calling thread's Python frames, when the process runs CPython.
 *
 * mpi4py releases the GIL around MPI calls, and taking it back could deadlock a correct program. A
 * thread's own frames stand still while it is in C, so they are read in place instead.
 */
#ifndef MPIDBG_STACK_PYTHON_H
#define MPIDBG_STACK_PYTHON_H

#include "base/shim.h"

struct python_frame {
  const char *code;
  int offset; /* in bytes of bytecode */
};

struct python_text {
  const void *data;
  size_t bytes;
  unsigned unit;
};

#pragma GCC visibility push(hidden)
extern bool python_present;
#pragma GCC visibility pop

void python_init(void);

/* Innermost first. Returns the depth. Without `frames` it only counts. */
unsigned python_stack(struct python_frame *frames, unsigned limit);

/* The first slots of the innermost frame's value stack, which may be more than it has in use. */
unsigned python_value_stack(uint64_t *objects, unsigned limit);

uint64_t python_tuple_items(uint64_t tuple);

/* Changes when the frame's code object is freed, after which another may get its address. */
uint64_t python_generation(const struct python_frame *frame);

/* The C trace function of a PyThreadState, or NULL. */
void *python_tracer(const void *thread);

struct python_text python_file(const struct python_frame *frame);
struct python_text python_function(const struct python_frame *frame);
int python_line(const struct python_frame *frame);

#endif
