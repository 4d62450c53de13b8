/* A datatype's signature: the predefined types in it, in order, as one period that repeats. */
#ifndef MPIDBG_SIGNATURE_H
#define MPIDBG_SIGNATURE_H

#include "binding.h"

enum { SIGNATURE_PARTS = 48 };

/* Starts zeroed. */
struct signature {
  unsigned count;
  bool unknown; /* too long to keep, so it matches anything */
  struct {
    MPI_Datatype element;
    int64_t bytes;
  } parts[SIGNATURE_PARTS];
};

void signature_add_element(struct signature *signature, MPI_Datatype element, int64_t bytes);

/* Adds as many periods of `part` as make `bytes`. */
void signature_add(struct signature *signature, const struct signature *part, int64_t bytes);

/* With the lock held. Its text in the state, the same for equal ones; 0 if it is unknown. `name`
 * is for a predefined type that is only now being added. */
uint32_t signature_store(const struct signature *signature, const char *name);

#endif
