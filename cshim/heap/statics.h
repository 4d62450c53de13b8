/* The static data of the program and its libraries, and the variables in it. */
#ifndef MPIDBG_HEAP_STATICS_H
#define MPIDBG_HEAP_STATICS_H

#include "base/shim.h"

/* Without our lock, because the loader's own must come first: */

struct loader_changes {
  uint64_t loads, unloads;
};

struct loader_changes loader_changes(void);

struct segments {
  struct scratch items;
  size_t count;
  uint64_t changes; /* by the loader, when they were listed */
};

struct segments statics_list(void);

bool statics_are_listed(void);
bool statics_are_outdated(void); /* a library has come or gone since */

/* With the lock: */

/* Takes the list over, unless it is older than the present one. Earlier names are then invalid. */
void statics_adopt(struct segments fresh);

struct static_data {
  int64_t low, high;
  const char *name; /* without it, the bounds are those of the whole segment */
  bool writable;
};

/* Reads a file's symbol table the first time that a buffer lies in it. */
bool statics_find(int64_t address, struct static_data *data);

bool statics_are_writable_at(int64_t address);

/* Visits the writable variables of at most `most_bytes`, in the files that have code at any of
 * these addresses. Neighbours come together, up to that size. The visitor returns false to stop. */
void statics_each_small(const int64_t *codes, unsigned count, int64_t most_bytes,
                        bool (*visit)(int64_t low, int64_t high));

#endif
