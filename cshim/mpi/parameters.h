/* What each call does with its handles, and what it writes. build/parameters.py works that out from
 * the prototypes, so the checks need no code for any one call. */
#ifndef MPIDBG_MPI_PARAMETERS_H
#define MPIDBG_MPI_PARAMETERS_H

#include "base/shim.h"
#include "calls.h"

enum handle_use {
  USE_READS,
  /* A datatype that data is moved with. The last three only if the call has such an operand. */
  USE_MOVES,
  USE_SENDS,
  USE_RECEIVES,
  USE_MOVES_EITHER,
  /* From here on, the parameter points at the handle. */
  USE_FREES,
  USE_COMMITS,
  USE_MAKES,
  USE_COPIES, /* as MPI_Type_dup, whose result is committed if its original is */
  USE_SHARES, /* it may be one that the program has already, with one more reference */
  USE_LENDS,  /* it is not for the program to free */
};

struct handle_parameter {
  uint8_t use;  /* enum handle_use */
  uint8_t kind; /* enum mpidbg_handle_kind */
  uint8_t position;
  bool is_list; /* of the parts of a datatype */
};

struct output_parameter {
  uint8_t content; /* enum mpidbg_output */
  uint8_t position;
  int8_t count;                       /* the position of its number of items, or -1 */
  bool is_filled;                     /* or else that is only an upper bound */
  uint16_t item_bytes, fortran_bytes; /* 0 where it is not checked */
};

enum { MOST_PARAMETERS = 16, MOST_OF_A_SORT = 6, CALL_NAME_BYTES = 64 };

struct parameters {
  uint8_t count, handle_count, output_count;
  uint8_t fortran_first; /* the first that its Fortran binding has too */
  uint16_t wide;         /* one bit for each that is a number of 64 bits */
  uint8_t type_counts;   /* how many of its first are counts for a new datatype */
  bool changes_handles, is_for_file, writes_in_c;
  struct handle_parameter handles[MOST_OF_A_SORT];
  struct output_parameter outputs[MOST_OF_A_SORT];
};

#pragma GCC visibility push(hidden)
extern const struct parameters call_parameters[CALL_COUNT];
#pragma GCC visibility pop

/* These two are slow. A name starts with MPI. CALL_NONE is for one that is not wrapped. */
void call_name(unsigned id, char name[CALL_NAME_BYTES]);
unsigned call_number(const char *name);

#endif
