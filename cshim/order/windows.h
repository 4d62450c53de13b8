/* Logs what a rank does to windows: its operations, and the calls that complete and order them. */
#ifndef MPIDBG_ORDER_WINDOWS_H
#define MPIDBG_ORDER_WINDOWS_H

#include "mpi/one_sided.h"
#include "order/log.h"
#include "record/request.h"

struct window_peer {
  int32_t world_rank;
  uint16_t lock; /* bits of enum mpidbg_action_flag */
};

/* Of an epoch of MPI_Win_post or MPI_Win_start. */
struct epoch_group {
  struct scratch world_ranks;
  int size; /* -1 if they are not known */
};

struct logged_window {
  struct window_peer *peers;
  uint32_t size; /* 0 if it is not logged */
  uint16_t lock_on_all;
  bool shares_memory;
  bool is_lost; /* its locks and fences are not known any more, so its accesses are left out */
  struct epoch_group origins, targets;
  struct map epoch_counts; /* by world rank and side */
};

#pragma GCC visibility push(hidden)
extern struct scratch logged_windows;
#pragma GCC visibility pop

/* These want the lock held. */

/* By the index of its record. NULL if it is not logged. */
static inline struct logged_window *logged_window(uint32_t window) {
  struct logged_window *found = (struct logged_window *)logged_windows.data + window;
  return ((size_t)window + 1) * sizeof *found <= logged_windows.bytes && found->size ? found : NULL;
}

/* Makes it an action on the rank's own part of a logged window, under the locks that it has now. */
void windows_locate_own(struct mpidbg_action *action, uint32_t window);

/* An access to `count` elements of a datatype, from `access->offset` on. */
void windows_log_elements(struct mpidbg_action access, int64_t count, uint32_t datatype);

static inline struct log_key key_of_access(const struct call *call,
                                           const struct rma_access *access) {
  bool has_op = access->kind == RMA_ACCUMULATE;
  return (struct log_key){call->record->site,
                          call->comm,
                          access->target,
                          call->record->call,
                          has_op ? call->record->arguments.op : 0,
                          access->count,
                          HANDLE_KEY(access->datatype)};
}

static inline struct log_key key_of_flush(const struct call *call, const struct window_sync *sync) {
  return (struct log_key){.window = call->comm, .target = sync->target, .call = call->record->call};
}

/* For those that log_repeat() has not taken. */
void windows_note_access(const struct call *call, struct rma_access access);
void windows_note_flush(const struct call *call, struct window_sync sync);

/* Of a request that the program has a handle for. */
void windows_note_end(const struct request_private *request);

/* These take it themselves. */

void windows_note_before(const struct call *call, const struct window_sync *sync);
void windows_note_after(const struct call *call, const struct window_sync *sync);

#endif
