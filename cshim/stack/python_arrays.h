/* The numpy array that the calling thread's Python line has passed as a buffer.
 *
 * A call's arguments stay on the value stack of the frame that makes it. Beyond them lie stale
 * slots, so all objects are read through the kernel. */
#ifndef MPIDBG_STACK_PYTHON_ARRAYS_H
#define MPIDBG_STACK_PYTHON_ARRAYS_H

#include "base/shim.h"

enum { PYTHON_ARRAY_AXES = 16 };

struct python_array {
  int64_t shape[PYTHON_ARRAY_AXES];
  unsigned axes;
  unsigned type_code, orders; /* as in struct mpidbg_given_array */
  bool is_listed;
};

/* False unless an argument is an array whose data start at that address. */
bool python_array_given(uintptr_t address, struct python_array *array);

#endif
