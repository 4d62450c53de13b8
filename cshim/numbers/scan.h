/* Finds the odd numbers in memory that the program hands out or has been handed, and reports those
 * that have a story. Callers hold the lock. */
#ifndef MPIDBG_NUMBERS_SCAN_H
#define MPIDBG_NUMBERS_SCAN_H

#include "numbers/state.h"
#include "types/footprint.h"

struct scan {
  unsigned real_width;    /* if it is all floats or all doubles; else 0 */
  unsigned element_bytes; /* that its elements are counted in */
  bool is_plain;          /* it can be read without a second thought */
  bool is_received;
  bool is_printed;
  bool is_formatted;    /* which uses a number, where writing it may only copy it */
  bool is_in_reduction; /* a receive whose numbers MPI has computed */
  enum mpidbg_op op;    /* that its numbers are operands of */
  /* Completes `posted`, and `current` if there was an earlier call. */
  void (*describe)(const struct scan *scan, struct mpidbg_observation *seen);
  const void *subject;
};

void scan_footprint(const struct scan *scan, const struct footprint *footprint);

/* The program uses the processor's own NaN as a constant. */
void scan_note_default_constant(void);

#endif
