/* What the checks of handles and arguments observe. Part of the contract: see
 * contract/observations.h. */
#ifndef MPIDBG_CONTRACT_HANDLES_H
#define MPIDBG_CONTRACT_HANDLES_H

#include <stdint.h>

enum mpidbg_handle_kind {
  MPIDBG_HANDLE_COMM,
  MPIDBG_HANDLE_GROUP,
  MPIDBG_HANDLE_DATATYPE,
  MPIDBG_HANDLE_OP,
  MPIDBG_HANDLE_INFO,
  MPIDBG_HANDLE_WINDOW,
  MPIDBG_HANDLE_FILE,
  MPIDBG_HANDLE_REQUEST, /* a persistent one */
  MPIDBG_HANDLE_COUNT,
};

/* `symbol` is the call that was given it. `posted` has made it, and `current` has freed it. */
struct mpidbg_bad_handle {
  uint32_t handle; /* enum mpidbg_handle_kind */
  uint32_t is_freeing;
};

/* Of the line in `posted`. It is kept up to date to within a few percent, and exact at the end. */
struct mpidbg_live_handles {
  uint32_t handle; /* enum mpidbg_handle_kind */
  uint32_t piles_up;
  uint64_t live;
  uint64_t made;
};

/* What a call writes through a parameter that is no message's buffer. */
enum mpidbg_output {
  MPIDBG_OUTPUT_NONE,
  MPIDBG_OUTPUT_REQUESTS,
  MPIDBG_OUTPUT_STATUS,
  MPIDBG_OUTPUT_STATUSES,
  MPIDBG_OUTPUT_INDICES,
  MPIDBG_OUTPUT_ARRAY,
  MPIDBG_OUTPUT_NUMBER,
  MPIDBG_OUTPUT_POINTER,
  MPIDBG_OUTPUT_TEXT,
  MPIDBG_OUTPUT_PACKED,
  MPIDBG_OUTPUT_DATA,
};

enum mpidbg_target {
  MPIDBG_TARGET_WRITABLE,
  MPIDBG_TARGET_NOTHING,
  MPIDBG_TARGET_CONSTANT,
  MPIDBG_TARGET_RESULT, /* another of the call's outputs */
};

/* No fault yet, unless `target` says so: readers look in the caller's code for its ierror. */
struct mpidbg_fortran_call {
  uint32_t position; /* of ierror among the arguments */
  uint32_t target;   /* enum mpidbg_target */
};

enum mpidbg_quantity {
  MPIDBG_QUANTITY_COUNT,
  MPIDBG_QUANTITY_DISPLACEMENT,
};

struct mpidbg_wrapped_number {
  uint32_t quantity; /* enum mpidbg_quantity */
  int32_t block;     /* its place in its array, or -1 */
  int64_t value;
  int64_t meant; /* what fits the buffer; 0 if that is not known */
};

struct mpidbg_self_overlap {
  uint32_t is_within_element;
};

struct mpidbg_large_tag {
  int32_t tag;
  int32_t limit;
};

#endif
