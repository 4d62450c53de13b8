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

/* If the word is how a launcher starts its daemon, where in it the daemon's name begins. */
const char *rendezvous_find_daemon(const char *word);

#endif
