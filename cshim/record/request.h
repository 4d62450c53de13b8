/* The table of requests. Callers hold the lock.
 *
 * A record's `sequence` is odd while it is opened or closed. In between, `state`, `flags`,
 * `awaited_by`, `listed_by` and what MPI_Start sets change without that. Readers see those in step
 * with the counts only between two changes (see change_begin()). */
#ifndef MPIDBG_RECORD_REQUEST_H
#define MPIDBG_RECORD_REQUEST_H

#include "mpi/calling_thread.h"
#include "record/buffer.h"
#include "record/counter.h"
#include "record/request_handle.h"

struct request_private {
  uint32_t link;
  uint32_t index;
  struct mpidbg_request *record;
  struct buffer_private *buffers;
  uint32_t handle; /* its number in record/request_handle.h */
  uint32_t proxy;  /* that it has had, and keeps until it is destroyed; or 0 */
  uint32_t thread; /* that posted or started it */
  uint32_t traits; /* of the call that made it */
  bool in_window;  /* is in the list of its window and target */
  bool is_forced;  /* a replay has put a source or a tag in place of its wildcard */
  int target;
  uint64_t wildcard; /* its number among those of a trace, if it is one */
  struct request_private *next_rma, *previous_rma;
  struct plan *plan; /* that gets it back, if that still has this serial number */
  uint64_t plan_serial;
  struct request_private *next_idle;
  struct counter_memo counter; /* of its receive, or of a persistent one's send */
};

#pragma GCC visibility push(hidden)
extern struct pool request_pool;
/* By thread: one of the requests that it has listed was closed, or listed by another. */
extern bool request_list_is_stale[MOST_THREADS];
#pragma GCC visibility pop

static inline struct mpidbg_request *request_at(uint32_t index) {
  return (struct mpidbg_request *)request_pool.records + index;
}

static inline struct request_private *request_private(uint32_t index) {
  return (struct request_private *)request_pool.privates + index;
}

static inline uint32_t request_latest_site(const struct mpidbg_request *request) {
  return request->start_site ? request->start_site : request->site;
}

/* The thread that is in a wait or test for it, or 0. */
static inline uint32_t request_awaiter(const struct mpidbg_request *request) {
  if (request->listed_by && calling_thread_at(request->listed_by)->awaits_list)
    return request->listed_by;
  return request->awaited_by;
}

/* Its handle no longer stands for it. */
static inline void request_leave_list(const struct mpidbg_request *request) {
  if (UNLIKELY(request->listed_by))
    request_list_is_stale[request->listed_by] = true;
}

/* Its wait was left by a jump out of an error handler, so nothing is known of it any more. */
static inline bool buffer_is_abandoned(uint32_t index) {
  return self.index && request_awaiter(request_at(buffer_at(index)->request)) == self.index;
}

void requests_init(void);

/* How many posts and starts there have been. */
uint64_t requests_posted(void);

/* The request that the program means by `*handle`, or NULL. Changes `*handle` to what MPI knows. */
static inline struct request_private *request_find(MPI_Request *handle) {
  const struct request_handle *found = handle_at(handle_find(*handle));
  if (found->is_proxy)
    *handle = found->real;
  return found->request;
}

/* A record with all that the call's arguments decide, which readers see as unused. NULL if there is
 * no room. It can then be opened and closed any number of times. */
struct request_private *request_create(const struct call *call,
                                       const struct buffer_argument *buffers, uint32_t count);
void request_destroy(struct request_private *request);

/* For a closed one with one buffer, which has moved to that argument's address and bounds. */
void request_move(struct request_private *request, const struct buffer_argument *to);

/* The caller sets its state, files the handle, and calls record_end(). */
void request_open(struct request_private *request, struct call *call, unsigned traits,
                  uint64_t handle);

/* Of one that is no longer active. */
void request_close(struct request_private *request);

/* Before and after opening one that its window's synchronisation completes. */
bool request_has_room_without_handle(void);
void request_go_without_handle(struct request_private *request);

/* Notes a new start of a persistent one. */
void request_renew(struct request_private *request, const struct call *call);

/* The buffer has had its finding, so its request's record is not used again as it is. */
void buffer_mark_faulty(uint32_t buffer);

/* If its call only implied it. */
void request_list_buffer(uint32_t index);

#endif
