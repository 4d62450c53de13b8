#include "record/epochs.h"

#include "comms/comm.h"
#include "comms/members.h"
#include "mpi/events.h"
#include "record/counter.h"
#include "record/doubts.h"

#include <stdlib.h>

/* A larger group would crowd the counters of messages out. It shrinks with the tables. */
static int largest_group(void) { return (int)header->tables[MPIDBG_TABLE_COMMS].capacity / 256; }

/* The counter of one kind and world rank, or NULL. */
static struct mpidbg_counter *counter_of_peer(const struct call *call,
                                              enum mpidbg_counter_kind kind, int world_rank) {
  uint32_t comm = comm_with_identity(&call->record->arguments);
  if (!comm)
    return NULL;
  struct counter_key key = {.identity = comm_at(comm)->identity, .peer = world_rank, .kind = kind};
  uint32_t index = world_rank >= 0 ? counter_find(&key, comm) : 0;
  if (!index) {
    doubt_comm(comm, MPIDBG_COUNTER_DOUBTED_MESSAGES, MPIDBG_CAUSE_ERROR);
    return NULL;
  }
  counter_at(index)->site = call->record->site;
  return counter_at(index);
}

void epoch_open(const struct call *call, enum mpidbg_counter_kind kind, MPI_Group group,
                int assertion) {
  int size = 0;
  if (!call->comm || group == mpi.group_null || !group)
    return;
  mpi.Group_size(group, &size);
  if (kind == MPIDBG_COUNTER_GROUPED && size > largest_group()) {
    note_gap(MPIDBG_GAP_GROUPS);
    return;
  }
  int *world_ranks = members_in_world(group, size);
  change_begin();
  struct mpidbg_comm *window = comm_at(call->comm);
  if (kind == MPIDBG_COUNTER_ACCESSED)
    window->open_access = ++comm_private(call->comm)->accesses;
  for (int i = 0; i < size; i++) {
    struct mpidbg_counter *counter = counter_of_peer(call, kind, world_ranks ? world_ranks[i] : -1);
    if (counter) {
      counter->last = window->open_access;
      counter->count++;
    }
    if (counter && kind != MPIDBG_COUNTER_GROUPED)
      on_epoch_counted(call, counter, assertion);
  }
  change_end();
  free(world_ranks);
}

void epoch_complete(const struct call *call) {
  if (call->comm)
    comm_at(call->comm)->open_access = 0;
}

void epoch_lock(const struct call *call, int target, enum lock_state state) {
  if (!call->comm || target == MPI_PROC_NULL)
    return;
  change_begin();
  int world_rank =
      target == MPI_ANY_SOURCE ? MPIDBG_EVERY_RANK : comm_world_rank(call->comm, target);
  struct mpidbg_counter *counter = counter_of_peer(call, MPIDBG_COUNTER_LOCKED, world_rank);
  if (counter)
    counter->count = state;
  change_end();
}
