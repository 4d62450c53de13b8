/* The table of threads that have called MPI, each with the history of its calls.
 *
 * Only a thread itself writes its record. A record is reused after its thread has ended, so a
 * reader must ignore calls whose `number` is above the record's `calls`. */
#ifndef MPIDBG_MPI_CALLING_THREAD_H
#define MPIDBG_MPI_CALLING_THREAD_H

#include "base/shim.h"

enum { MOST_THREADS = 2048 };

#pragma GCC visibility push(hidden)
/* A second thread has called MPI below MPI_THREAD_MULTIPLE, so each call has to be examined. */
extern bool threads_are_limited;
#pragma GCC visibility pop

void calling_threads_init(void);

struct mpidbg_thread *calling_thread_at(uint32_t index);

/* Sets `self.record` until the thread ends. False without memory. Takes the lock itself. */
bool calling_thread_adopt(void);

#endif
