/* What MPI's launcher has made of this process. Nearly all of this is safe in a signal handler. */
#ifndef MPIDBG_BASE_LAUNCHER_H
#define MPIDBG_BASE_LAUNCHER_H

#include "base/shim.h"

/* The rank that it gave this process, or -1. */
int launcher_rank(void);
int launcher_size(void); /* 1 without a launcher */

/* Once, as this process becomes a rank. */
void launcher_join_world(const char *job_directory);

/* A text that the ranks of one MPI_COMM_WORLD share, since a script may start several. */
void launcher_world_name(char *text, size_t bytes);

/* Whether this process may become a rank, unlike launchers and wrappers. Not for signal handlers.
 */
bool launcher_looks_like_a_rank(void);

#endif
