/* Follows the calls that make and free handles, from level `check` up, and reports the use of one
 * that is freed or not committed.
 *
 * Only an outermost call is ever accused, or can make a later one guilty. Within another call, MPI
 * and its callbacks use objects that the program has no handle for. */
#ifndef MPIDBG_RECORD_HANDLES_H
#define MPIDBG_RECORD_HANDLES_H

#include "mpi/binding.h"
#include "mpi/invocation.h"
#include "record/handle_table.h"

#pragma GCC visibility push(hidden)
/* By kind: the latest of the thread's Fortran handles that MPI has converted to a null pointer. */
extern THREAD_LOCAL int unconverted_handles[MPIDBG_HANDLE_COUNT];
#pragma GCC visibility pop

static inline size_t handle_bytes(unsigned kind) {
  return kind == MPIDBG_HANDLE_FILE ? sizeof(MPI_File) : sizeof(MPI_Comm);
}

static inline uint64_t handle_in_word(unsigned kind, uintptr_t word) {
  return handle_bytes(kind) == sizeof(uint32_t) ? (uint32_t)word : word;
}

/* Without the lock. If not, handles_check() would do nothing. */
static inline bool handle_may_matter(unsigned kind, uint64_t value) {
  return *handle_suspects(handle_key(kind, value)) | crowded_lines | !value;
}

/* These want the lock held, and may let go of it for a light call. */

/* Before MPI sees the call. A handle counts as freed from here on, since another thread may get its
 * value as soon as MPI has it back. */
void handles_enter(struct invocation *invocation);

/* For a handle that the table of parameters does not lead to. */
void handles_check(struct invocation *invocation, struct handle_parameter as, uint64_t value);

/* These take it themselves. */

/* Once MPI has closed, and no callback can free any more. */
void handles_finish(void);

/* In place of invocation_check(), for a recorded call within another. */
void handles_enter_nested(struct invocation *invocation);
void handles_leave(struct invocation *invocation, int result);

/* A call within another has posted it, so no record of a request shows that it is valid. */
void handles_lend_request(MPI_Request request);

#endif
