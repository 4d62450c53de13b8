/* A request's life, from its post to the release of its handle. */
#ifndef MPIDBG_RECORD_REQUEST_H
#define MPIDBG_RECORD_REQUEST_H

#include "mpi/binding.h"
#include "record/call.h"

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
#pragma GCC visibility pop

/* These want the lock held. */

static inline struct mpidbg_request *request_at(uint32_t index) {
  return (struct mpidbg_request *)request_pool.records + index;
}

static inline struct request_private *request_private(uint32_t index) {
  return (struct request_private *)request_pool.privates + index;
}

/* The request that the program means by `*handle`, or 0. Changes `*handle` to what MPI knows. */
uint32_t request_find(MPI_Request *handle);

uint64_t requests_posted(void);

/* Makes the message that a probe matched the call's source. */
void request_take_message(struct call *call, MPI_Message message);

/* If its call only implied it. */
void request_list_buffer(uint32_t index);

/* A persistent one. */
void request_start(uint32_t index, const struct call *call);

/* The program has learnt that it is complete. `call` is NULL within another call, and
 * `status` where there is none. */
void request_complete(uint32_t index, const struct call *call, const MPI_Status *status);

/* Both request_complete() and request_release(), which is how most end. */
void request_finish(uint32_t index, const struct call *call, const MPI_Status *status);

/* Its wait has returned an error. `status` is NULL where there is none that is surely its own. */
void request_fail(uint32_t index, int code, const MPI_Status *status);

/* We will not learn how it ends. Its send, unless that was cancelled, is as good as sent. */
void request_lose_end(uint32_t index, enum mpidbg_cause cause);

/* Those that the calling thread waits for, after an error. */
void requests_lose_awaited(void);

/* The operation is over, or we have lost sight of it, but the handle lives on. */
void request_deactivate(uint32_t index);
void request_release(uint32_t index);

/* These take it themselves. */

void requests_init(void);

/* May change `*handle` to a proxy. `handle` is NULL for RMA without a request. */
void request_post(struct call *call, MPI_Request *handle);
void request_post_message(struct call *call, MPI_Message message, const MPI_Status *status);

/* A callback receives a message that the program has matched, which will not be counted. */
void request_take_nested_message(const struct call *call, MPI_Message message);

/* Completes the window's operations on one target, or on all for MPI_ANY_SOURCE. */
void requests_synchronised(const struct call *call, int target);

#endif
