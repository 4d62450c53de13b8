/* The arguments of one-sided calls, as their events give them (see mpi/events.h). They are the
 * program's own, so nothing here has been checked. Ranks are those of the window's group. */
#ifndef MPIDBG_MPI_ONE_SIDED_H
#define MPIDBG_MPI_ONE_SIDED_H

#include "mpi/binding.h"

enum window_flavour { WINDOW_GIVEN, WINDOW_ALLOCATED, WINDOW_SHARED, WINDOW_DYNAMIC };

/* This rank's part of a window, or a piece that is attached to a dynamic one. */
struct window_memory {
  enum window_flavour flavour;
  uintptr_t base;
  int64_t bytes;
  int64_t unit; /* of displacements */
};

/* RMA_ACCUMULATE stands for the fetching ones too. Its operation is in the call's record. */
enum rma_kind { RMA_PUT, RMA_GET, RMA_ACCUMULATE, RMA_COMPARE_AND_SWAP };

/* What an operation touches at its target. */
struct rma_access {
  enum rma_kind kind;
  int target;           /* may be MPI_PROC_NULL */
  int64_t displacement; /* in the target's unit */
  int64_t count;
  MPI_Datatype datatype;
};

enum window_sync_kind {
  SYNC_FENCE,
  SYNC_POST,
  SYNC_START,
  SYNC_COMPLETE,
  SYNC_WAIT, /* or an MPI_Win_test */
  SYNC_LOCK,
  SYNC_UNLOCK,
  SYNC_FLUSH,
  SYNC_FLUSH_LOCAL,
  SYNC_MEMORY, /* MPI_Win_sync */
  SYNC_FREE,
};

struct window_sync {
  enum window_sync_kind kind;
  bool is_for_all;   /* MPI_Win_lock_all and its kin, which have no target */
  bool is_exclusive; /* of a lock */
  int target;        /* of a lock, an unlock or a flush; may be MPI_PROC_NULL */
  int assertion;
  MPI_Group group; /* of a post or a start */
};

#endif
