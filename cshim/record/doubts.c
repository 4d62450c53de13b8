#include "record/doubts.h"

#include "comms/comm.h"
#include "mpi/events.h"
#include "record/counter.h"

static RARE void doubt(struct counter_key key, uint32_t comm) {
  if (!comm || comm_at(comm)->size + comm_at(comm)->remote_size > 1)
    on_counts_doubted(key.kind);
  uint32_t index = counter_find(&key, comm);
  if (index && !counter_at(index)->count++ && !key.site && self.call)
    counter_at(index)->site = self.call->record->site;
}

/* Only after the call has succeeded would it be sure that the communicator is one at all. */
RARE void doubt_uncounted(uint32_t comm, int64_t times) {
  on_counts_doubted(MPIDBG_COUNTER_UNCOUNTED);
  struct counter_key key = {.kind = MPIDBG_COUNTER_UNCOUNTED,
                            .cause = comm ? MPIDBG_CAUSE_FOREIGN : MPIDBG_CAUSE_UNKNOWN};
  uint32_t index = counter_find(&key, 0);
  if (!index)
    return;
  if (!counter_at(index)->count && self.call)
    counter_at(index)->site = self.call->record->site;
  counter_at(index)->count += times;
}

RARE void doubt_message(const struct mpidbg_arguments *arguments, enum mpidbg_role role,
                        uint32_t site, enum mpidbg_cause cause) {
  const struct mpidbg_operand *data =
      role == MPIDBG_ROLE_SEND ? &arguments->send : &arguments->recv;
  uint32_t comm = comm_with_identity(arguments);
  if (!comm || !(data->has & MPIDBG_HAS_TAG) || data->peer == MPI_PROC_NULL)
    return;
  doubt((struct counter_key){.identity = comm_at(comm)->identity,
                             .peer = comm_world_rank(comm, data->peer),
                             .tag = data->tag,
                             .site = site,
                             .cause = cause,
                             .kind = role == MPIDBG_ROLE_SEND ? MPIDBG_COUNTER_UNSENT
                                                              : MPIDBG_COUNTER_LOST,
                             .flags = data->tag == MPI_ANY_TAG ? MPIDBG_COUNTER_ANY_TAG : 0},
        comm);
}

RARE void doubt_comm(uint32_t comm, enum mpidbg_counter_kind kind, enum mpidbg_cause cause) {
  if (comm && comm_at(comm)->identity)
    doubt((struct counter_key){.identity = comm_at(comm)->identity, .kind = kind, .cause = cause},
          comm);
}

/* Another tool passes the program's call on under its other name. */
static bool is_of_callback(const struct call *call, unsigned id) {
  return !self.locked && !call_is_mpis(call) && !(self.call && self.call->record->call == id);
}

RARE void doubt_nested_sync(const struct call *call, unsigned id, uint64_t window_key) {
  if (!is_of_callback(call, id))
    return;
  state_lock();
  on_window_synchronised_unseen(comm_find(window_key));
  state_unlock();
}

RARE void doubt_nested_call(const struct call *call, unsigned id, uint64_t comm_key,
                            enum mpidbg_counter_kind kind) {
  if (!is_of_callback(call, id))
    return;
  change_begin();
  doubt_comm(comm_find(comm_key), kind, MPIDBG_CAUSE_CALLBACK);
  change_end();
}

SUBSCRIBER(doubts, on_comm_added)(uint32_t comm) {
  if (comm_private(comm)->contested) {
    doubt_comm(comm, MPIDBG_COUNTER_DOUBTED_MESSAGES, MPIDBG_CAUSE_THREADS);
    doubt_comm(comm, MPIDBG_COUNTER_DOUBTED_COLLECTIVES, MPIDBG_CAUSE_THREADS);
  }
}
