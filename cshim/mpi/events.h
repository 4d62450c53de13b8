/* What happens to MPI's calls, requests, buffers and objects, for the checks and the watch to
 * subscribe to (see base/events.h). The lock is held, unless it says otherwise. */
#ifndef MPIDBG_MPI_EVENTS_H
#define MPIDBG_MPI_EVENTS_H

#include "base/events.h"
#include "mpi/binding.h"
#include "mpi/one_sided.h"

struct blocks;
struct buffer_argument;
struct buffer_private;
struct call;
struct footprint;
struct invocation;
struct region;
struct request_private;

/* At every level: */

/* The call's arguments are in its record, and MPI is about to see them. */
void on_call(const struct call *call);

/* A call has failed. */
void on_error(const struct mpidbg_operation *failed);

/* A send with a tag that is negative or above 32,767 looks for its counter, as its first does. */
void on_unportable_tag(uint32_t site, unsigned call, int tag);

/* A call, perhaps within another, was given a request that has no record. */
void on_unknown_request(MPI_Request handle);

/* An outermost call has started a persistent request. */
void on_request_restarted(const struct call *call, const struct request_private *request);

/* The thread has jumped out of its latest call, which shows only now that it makes another. */
void on_call_abandoned(void);

/* A blocking receive or read has succeeded. Without the lock. */
void on_received(const struct call *call, const MPI_Status *status);

/* A blocking call with buffers has succeeded. It has a status if it may have received less than
 * they hold. Without the lock. */
void on_data_moved(const struct call *call, const MPI_Status *status);

/* A message has been counted, as the `latest` of its channel. `posted` is as in struct receipt. */
void on_message_sent(const struct mpidbg_channel *channel);
void on_message_received(const struct mpidbg_arguments *arguments,
                         const struct mpidbg_channel *channel, unsigned call, uint64_t posted);

/* A probe has found a message, or a blocking collective has succeeded. Without the lock. */
void on_message_probed(const struct call *call);
void on_collective_left(const struct call *call);

/* Something was communicated, or may have been, that no counter shows. `kind` is the doubt's. */
void on_counts_doubted(enum mpidbg_counter_kind kind);

/* MPI has raised an error in the call. */
void on_call_failed(const struct call *call);

/* The program has called MPI_Finalize, so whatever is still pending has had its last chance. */
void on_finalize(const struct call *call);

/* MPI_Finalize has run the program's callbacks, and no session goes on. */
void on_finalize_begun(const struct call *call);

/* A request was posted or started. Later it ends: it completes, fails, is freed or is lost. */
void on_request_started(const struct request_private *request);
void on_request_ended(const struct request_private *request);

/* The program learns that it is complete, before its buffers are let go. `status` may be NULL. */
void on_request_completed(const struct request_private *request, const MPI_Status *status);

/* A request's buffer is no longer MPI's, or has had its finding. It may come more than once. */
void on_buffer_released(const struct buffer_private *buffer);

/* A communicator, window or file has got its record, or is about to lose it. */
void on_comm_added(uint32_t comm);
void on_comm_retired(uint32_t comm);

/* The handle of a communicator, window, file or datatype is about to stop leading to its record. */
void on_comm_forgotten(uint32_t comm);
void on_datatype_forgotten(uint32_t datatype);

/* The program frees an operation of its own. */
void on_op_freed(void);

/* The events of one-sided calls come without the lock. Except where a window is made, `call->comm`
 * is the window's index, or 0 for one that we do not know. */

/* MPI_Win_create or MPI_Win_attach is about to get this memory. */
void on_window_memory_given(const struct call *call, const struct window_memory *memory);
void on_window_created(const struct call *call, MPI_Win window, const struct window_memory *memory);
void on_window_attached(const struct call *call, const struct window_memory *memory);
void on_window_detached(const struct call *call, uintptr_t base);

/* Before MPI sees a one-sided operation, and once it has accepted it. */
void on_rma_access(const struct call *call, const struct rma_access *access);
void on_rma_accessed(const struct call *call, const struct rma_access *access);

/* Likewise. For MPI_Win_test, the second comes only if the epoch has ended. */
void on_window_synchronising(const struct call *call, const struct window_sync *sync);
void on_window_synchronised(const struct call *call, const struct window_sync *sync);

/* In place of those two, for a call that a callback makes within another. With the lock. */
void on_window_synchronised_unseen(uint32_t comm);

/* Before a post or a start, for each rank of its group. With the lock. */
void on_epoch_counted(const struct call *call, const struct mpidbg_counter *counter, int assertion);

/* Those of files come without the lock too: a write before MPI sees it, the others afterwards. */
struct file_write {
  MPI_File file;
  bool is_at_pointer; /* the individual one */
  bool is_split;
  int64_t offset;
  const void *buffer;
  int64_t count;
  MPI_Datatype datatype;
};

void on_file_opened(const struct call *call, MPI_File file, const char *name, int mode);
void on_file_view_set(const struct call *call, int64_t displacement, MPI_Datatype etype,
                      MPI_Datatype filetype, const char *representation);
void on_file_made_atomic(const struct call *call, bool is_atomic);
void on_file_write(const struct call *call, const struct file_write *write);
void on_file_write_ended(const struct call *call); /* a split one */

/* MPI_Init or MPI_Session_init has succeeded, with these thread levels. Without the lock. */
void on_mpi_opened(const struct call *call, int required, int provided);

/* The calling thread is about to make its first MPI call. Later, it will make no more. */
void on_thread_adopted(void);
void on_thread_ended(void);

/* A library's MPI calls go past the shim: see mpi/bypassed_calls.h. Without the lock. */
void on_mpi_bypassed(void);

/* Around work of the shim's outside any MPI call. `*paused` starts false. Without the lock. */
void on_shim_entered(bool *paused);
void on_shim_left(bool paused);

/* From level `check` up. A check that reports a buffer sets its `faulty`, and the later ones then
 * leave it alone. The events before a call or a restart are left out while a plan holds, so a check
 * that goes by more than the arguments, the stack and the memory calls plan_veto(). */

/* Before MPI sees a call with handles or outputs. For a light one, the lock may be let go. */
void on_arguments(struct invocation *invocation);

/* A collective's buffer has a count and a displacement for each peer. One bit of `absent` stands
 * for each of the first 64 whose block is ignored. This comes at every level. */
void on_blocks_given(const struct call *call, enum mpidbg_role role, const struct blocks *blocks,
                     int peers, uint64_t absent);

/* Before MPI sees the call: each of its buffers, and then all of them together. */
void on_buffer_given(const struct call *call, struct buffer_argument *argument,
                     const struct footprint *footprint, const struct region *region);
void on_buffers_given(const struct call *call);

/* Likewise for a window's memory, which has to fit its variable but is no buffer in flight. */
void on_memory_exposed(const struct call *call, struct buffer_argument *argument,
                       const struct footprint *footprint, const struct region *region);

/* In place of on_buffer_given(), if it has no bytes that we know, or lies outside all memory. */
void on_buffer_without_bytes(const struct call *call, const struct buffer_argument *argument);

/* MPI_Start has started a persistent request, whose memory may have changed since it was made. */
void on_buffer_restarted(const struct call *call, uint32_t buffer,
                         const struct footprint *footprint, const struct region *region);

/* A request's buffer is in flight from now on. */
void on_buffer_started(struct buffer_private *buffer);

/* It has taken in one more piece at its end: see record/joined_operations.h. */
void on_buffer_grown(struct buffer_private *buffer);

/* The program learns that its request is complete. `call` is NULL within another call, and
 * `received` is the length of the message, or negative if that is not known. */
void on_buffer_completed(const struct call *call, struct buffer_private *buffer, int64_t received);

/* A collective's buffer has a count and a displacement for each peer, and one known datatype. */
void on_varying_blocks(const struct call *call, enum mpidbg_role role, const struct blocks *blocks,
                       uint32_t datatype, int peers);

/* In a collective, this rank sends a block to itself: `mine`, which is also one of `all`. */
void on_own_block(const struct call *call, const struct blocks *mine, const struct blocks *all);

/* One of Open MPI's objects no longer has the class that it had when `call` made it at `site`. */
void on_class_changed(uint64_t handle, uint64_t recorded, uint32_t site, unsigned call);

#endif
