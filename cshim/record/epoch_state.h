/* Where each window stands in its epochs, from level `check` up. Readers never see this. Callers
 * hold the lock.
 *
 * An epoch opens and closes here only once MPI has accepted the call. */
#ifndef MPIDBG_RECORD_EPOCH_STATE_H
#define MPIDBG_RECORD_EPOCH_STATE_H

#include "comms/comm.h"

/* One call on a window. `call` is 0 for none. */
struct step {
  uint32_t site;
  uint16_t call;
  bool has_target;
  int target;
};

struct window {
  bool is_followed;
  /* The calls that opened its epochs. A fence opens one only if an operation follows it. */
  struct step fence, first_operation, start, post, lock_all;
  struct map locks;    /* by target: the site, plus one */
  uint32_t null_locks; /* of MPI_PROC_NULL */
  struct map started;  /* by world rank: the number of the latest start whose group had it */
  uint32_t starts;
  struct step access_end, exposure_end; /* the latest */
  uint32_t troubled_at; /* the site of a fault since the latest epoch opened, plus one */
  uint32_t left_open;   /* the observation of that at MPI_Finalize */
  /* The latest flush or unlock that completed nothing, while requests up to that number waited. */
  struct step idle_flush;
  uint64_t idle_flush_horizon;
  struct step lost_memory; /* the call that gave it memory, which has been freed since */
  uint32_t freed_at;
};

/* NULL unless that is a window. Good until the lock is given. */
struct window *window_at(uint32_t comm);

struct step step_of(const struct call *call, int target);
struct mpidbg_operation operation_of_step(struct step step, uint32_t comm);

/* The flush or unlock that was likely meant to complete that request, or an empty operation. */
struct mpidbg_operation window_idle_flush(const struct mpidbg_request *request);

#endif
