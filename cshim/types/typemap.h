/* Asks MPI how a datatype was constructed, and follows that down to its bytes. Call it without the
 * lock. */
#ifndef MPIDBG_TYPES_TYPEMAP_H
#define MPIDBG_TYPES_TYPEMAP_H

#include "mpi/binding.h"
#include "types/layout.h"
#include "types/signature.h"

enum { TYPEMAP_FIELDS = 32 };

struct typemap {
  struct layout layout;
  int64_t size, extent;
  const char *constructor; /* empty for a predefined type */
  struct signature signature;
  struct mpidbg_field fields[TYPEMAP_FIELDS]; /* the first few, or none after some constructors */
  unsigned field_count;
  bool scattered; /* it has free displacements, or an extent of its own */
  bool shuffled;  /* a struct in it lists a part before one that lies lower */
};

void typemap_init(struct typemap *map, MPI_Datatype datatype);
void typemap_deinit(struct typemap *map);

/* How many datatypes its constructor was given. */
bool typemap_is_predefined(MPI_Datatype datatype);
int64_t typemap_part_count(MPI_Datatype datatype);

#endif
