/* The bounds of the variables in a loaded file, from the symbol table that the loader leaves out.
 */
#ifndef MPIDBG_HEAP_VARIABLES_H
#define MPIDBG_HEAP_VARIABLES_H

#include "base/shim.h"

struct variable {
  int64_t low, high;
  const char *name;
};

/* Of those in [low, high). Empty if the file is stripped or was replaced. NULL without memory. */
struct variables *variables_create(const char *path, uintptr_t bias, int64_t low, int64_t high);
void variables_destroy(struct variables *variables);

const struct variable *variables_find(const struct variables *variables, int64_t address);

/* By address. NULL past the last. */
const struct variable *variables_at(const struct variables *variables, size_t position);

#endif
