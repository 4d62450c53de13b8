/* MPI copies large messages straight between the memories of two ranks. The kernel refuses that on
 * a page that the other rank has protected, even if only a neighbour is watched, and MPI would
 * complain. So a refused copy is made again through /proc/PID/mem, which ignores protections.
 * For writing to shared memory it does not, so pages of that are made unreadable or left alone. */
#ifndef MPIDBG_WATCH_PEER_COPY_H
#define MPIDBG_WATCH_PEER_COPY_H

#include "base/shim.h"

#include <sys/uio.h>

enum peer_direction { PEER_READ, PEER_WRITE };

/* What process_vm_readv() and process_vm_writev() do. */
ssize_t peer_copy(enum peer_direction direction, pid_t pid, const struct iovec *local_parts,
                  unsigned long local_count, const struct iovec *remote_parts,
                  unsigned long remote_count, unsigned long flags);

/* Whether this kernel allows that. If not, no page may be made unreadable. */
bool peer_copy_can_force(void);

#endif
