/* Counts what this rank has sent and received, for readers to hold against the other ranks'
 * (see contract/counts.h). Callers have called change_begin(), unless it says otherwise. */
#ifndef MPIDBG_RECORD_MESSAGE_COUNTS_H
#define MPIDBG_RECORD_MESSAGE_COUNTS_H

#include "mpi/binding.h"
#include "mpi/call.h"
#include "mpi/status.h"
#include "record/counter.h"

/* Before MPI sees the message, since the call may never return. Fills in the ordinal. `own` is
 * NULL, or a memo that is only used with this communicator, datatype, site and call. */
void counts_add_send(struct mpidbg_arguments *arguments, uint32_t site, unsigned call,
                     struct counter_memo *own);

/* MPI has refused or cancelled it. */
void counts_take_back_send(const struct mpidbg_arguments *arguments, uint32_t site, unsigned call);

struct receipt {
  uint32_t site;
  unsigned call;
  uint32_t thread; /* that posted it */
  uint64_t posted; /* orders the receives by when they were posted; 0 means just now */
  int source, tag;
  int64_t bytes; /* -1 if they are not known, or did not fit */
};

/* Returns the message's ordinal, or 0. */
int64_t counts_add_receive(const struct mpidbg_arguments *arguments, struct receipt receipt,
                           struct counter_memo *own);

/* In place of call_leave(), for a blocking receive that has succeeded. Without the lock. */
void counts_leave_receive(struct call *call, const MPI_Status *status);

#endif
