/* This process's link to `mpidbg run`: the job's folder, which the environment names. */
#ifndef MPIDBG_BASE_JOB_H
#define MPIDBG_BASE_JOB_H

#include "base/shim.h"

bool job_is_on(void);

/* Whether this process is MPI's launcher, or one of its daemons. */
bool job_is_launcher(void);

/* NULL unless it exists and is this user's alone. On another node, this may wait for it. */
const char *job_directory(void);

/* The folder that all nodes share; NULL on the node of `mpidbg run`. */
const char *job_shared_directory(void);

/* Says why this process has no state file: at once to `mpidbg run`, and for later in the folder. */
void job_notice(const char *topic, const char *detail);

/* MPIDBG_LEVEL_RECORD outside a job, since that level does nothing until MPI_Init. */
enum mpidbg_level job_level(void);

/* Whether its `mpidbg run` is still there, which keeps a lock on the folder. */
bool job_is_supervised(void);

/* Of this process, in clock ticks since the boot. */
uint64_t job_start_time(void);

/* The rank that the launcher gave this process, or -1. */
int job_launcher_rank(void);
int job_launcher_size(void); /* 1 without a launcher */

/* Once, as this process becomes a rank. */
void job_join_world(void);

/* A text that the ranks of one MPI_COMM_WORLD share, since a script may start several. */
void job_world(char *text, size_t bytes);

#endif
