/* The table of requests, and the maps from MPI's handles to them. Callers hold the lock.
 *
 * A record's `sequence` is odd while it is made or released. In between, `state`, `flags`,
 * `awaited_by` and what MPI_Start sets change without that. Readers see those in step with the
 * counts only between two changes (see change_begin()). */
#ifndef MPIDBG_RECORD_REQUEST_H
#define MPIDBG_RECORD_REQUEST_H

#include "record/buffer.h"

/* Marks a value in `request_by_handle` as a proxy's index. */
#define PROXY 0x80000000U

struct request_private {
  uint32_t link;
  uint32_t proxy;
  uint32_t thread; /* that posted or started it */
  uint32_t next_rma, previous_rma;
  uint32_t traits; /* of the call that made it */
  bool in_window;  /* is in the list of its window and target */
};

#pragma GCC visibility push(hidden)
extern struct pool request_pool;
extern struct map request_by_handle, request_by_message;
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

/* Its wait was left by a jump out of an error handler, so nothing is known of it any more. */
static inline bool buffer_is_abandoned(uint32_t index) {
  return self.index && request_at(buffer_at(index)->request)->awaited_by == self.index;
}

void requests_init(void);

/* How many posts and starts there have been. */
uint64_t requests_posted(void);

/* The request that the program means by `*handle`, or 0. Changes `*handle` to what MPI knows. */
uint32_t request_find(MPI_Request *handle);

/* These return 0 if there is no room. The caller files the handle, and calls record_end(). */
uint32_t request_create(struct call *call, uint64_t handle);
uint32_t request_create_without_handle(struct call *call);

/* Notes a new start of a persistent one. */
void request_renew(uint32_t index, const struct call *call);

/* If its call only implied it. */
void request_list_buffer(uint32_t index);

/* Of one that is no longer active. The last two save looking them up again. */
void request_destroy(uint32_t index, struct mpidbg_request *request, uint32_t proxy);

#endif
