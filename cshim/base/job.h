/* This process's link to `mpidbg run`: the job's folder, which the environment names.
 *
 * The first call copies the folder's name. Constructors make that call, so later ones, also in
 * signal handlers, only read it.
 */
#ifndef MPIDBG_BASE_JOB_H
#define MPIDBG_BASE_JOB_H

#include "base/shim.h"

bool job_is_on(void);

/* NULL unless it exists and is this user's alone. On another node, this may wait for it. */
const char *job_directory(void);

/* The folder that all nodes share; NULL on the node of `mpidbg run`. */
const char *job_shared_directory(void);

/* Whether the folder's reader has the same "mnt" or "pid" namespace. True if that is not known. */
bool job_shares_namespace(const char *kind);

/* Leaves a link in the folder, named after the topic, for readers that come later. */
void job_leave_notice(const char *topic, const char *detail);

/* MPIDBG_LEVEL_RECORD outside a job, since that level does nothing until MPI_Init. */
enum mpidbg_level job_level(void);

/* Whether its `mpidbg run` is still there, which keeps a lock on the folder. */
bool job_is_supervised(void);

#endif
