/* Counts what this rank has sent, received and joined, for readers to hold against the other ranks'
 * (see contract/counts.h). Callers have called change_begin(), unless it says otherwise. */
#ifndef MPIDBG_RECORD_MESSAGE_COUNTS_H
#define MPIDBG_RECORD_MESSAGE_COUNTS_H

#include "mpi/binding.h"
#include "mpi/status.h"
#include "record/call.h"

/* Before MPI sees the message, since the call may never return. Fills in the ordinal. */
void counts_add_send(struct mpidbg_arguments *arguments, uint32_t site, unsigned call);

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
int64_t counts_add_receive(const struct mpidbg_arguments *arguments, struct receipt receipt);

/* In place of call_leave(), for a blocking receive that has succeeded. Without the lock. */
void counts_leave_receive(struct call *call, const MPI_Status *status);

/* A receive or a send of which the program will not learn whether it took place. */
void counts_doubt_message(const struct mpidbg_arguments *arguments, enum mpidbg_role role,
                          uint32_t site, enum mpidbg_cause cause);

void counts_add_collective(struct call *call);

/* MPI has refused it, so the other members will never meet it. */
void counts_take_back_collective(const struct call *call);

/* Something happened on the communicator that the counters do not show. */
void counts_doubt(uint32_t comm, enum mpidbg_counter_kind kind, enum mpidbg_cause cause);

/* For calls that only some members make: the counter of one kind and world rank, or NULL. */
struct mpidbg_counter *counts_of_peer(const struct call *call, enum mpidbg_counter_kind kind,
                                      int world_rank);

/* Without the lock: a call that communicates was made within another. */
void counts_note_nested(const struct call *call, unsigned id, uint64_t comm_key,
                        enum mpidbg_counter_kind doubt);

#endif
