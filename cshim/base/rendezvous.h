/* How a process on another node finds a job folder. `mpidbg run` watches a folder in the shared
 * cache. The process leaves its node's name there, and the reader that is then started on that
 * node answers with a link to a local folder. */
#ifndef MPIDBG_BASE_RENDEZVOUS_H
#define MPIDBG_BASE_RENDEZVOUS_H

#include "base/shim.h"

/* False if there is no such `mpidbg run`. */
bool rendezvous_announce(void);

/* Leaves `directory` as it is if no reader comes within a stated time. */
void rendezvous_wait(char *directory, size_t bytes);

bool rendezvous_is_remote_shell(const char *file);

/* For the arguments of such a shell. If one starts a launcher's daemon, this returns its place,
 * and writes a `word` that reads the job's settings first. 0 if there is none, or it does not fit.
 */
size_t rendezvous_prepare_daemon(char *const *arguments, char *word, size_t bytes);

#endif
