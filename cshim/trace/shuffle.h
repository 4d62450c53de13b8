/* Makes choices that MPI is free to make, but seldom does. It only ever takes what has arrived, or
 * waits for a limited time, so the job cannot hang because of it.
 *
 * With the choices of a plain run (see contract/replay.h), it waits for rivals just where there
 * were some. Without, it waits everywhere, for as long as its allowance lasts. Only the followed
 * thread calls these, without the lock. */
#ifndef MPIDBG_TRACE_SHUFFLE_H
#define MPIDBG_TRACE_SHUFFLE_H

#include "mpi/binding.h"
#include "mpi/call.h"

/* `path` may lead nowhere. */
void shuffle_open(uint64_t seed, const char *path);

/* A rank whose message has arrived for the call's wildcard, or else MPI_ANY_SOURCE. */
int shuffle_source(const struct call *call, int tag, bool may_block);

/* The place of a request that is complete, or -1. */
int shuffle_pick(int count, const MPI_Request *requests, bool may_block);

/* Before a send, which may then lose a race for a receive that is already posted. */
void shuffle_delay(void);

#endif
