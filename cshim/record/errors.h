/* What MPI's errors mean for the findings and the counters. Without the lock, unless it says so. */
#ifndef MPIDBG_RECORD_ERRORS_H
#define MPIDBG_RECORD_ERRORS_H

#include "mpi/binding.h"
#include "record/call.h"
#include "record/message_counts.h"

/* From a handler that is about to end the job. */
void errors_note_fatal(int code, void *pc);

/* After a call that communicates has returned an error. `status` is NULL unless it receives. */
void errors_returned(const struct call *call, int code, const MPI_Status *status);

/* Before a handler of the program's, which may leave by longjmp or an exception. */
void errors_before_handler(const struct call *call, int code);

/* Around a call after MPI_Finalize, which ends the process unless it has a session. */
uint32_t errors_begin_late_call(unsigned id, uintptr_t pc);
void errors_end_late_call(uint32_t seen);

/* As from an error handler of the program's. Does nothing for an outermost call. */
void errors_note_nested_abort(const struct call *call, int code);

/* The next three want the lock held. */
void errors_note_abort(const struct call *call, int code);
bool error_is_truncation(int code);
void errors_note_truncation(struct mpidbg_operation receive, struct receipt receipt);

#endif
