/* A rank in a container has files that `mpidbg run` can reach only through the living rank.
 *
 * Before it ends, such a rank leaves the link PID.leaving in the job's folder, and waits. The
 * reader looks up the lines of all that has been recorded, and then removes the link.
 */
#ifndef MPIDBG_BASE_CONTAINER_H
#define MPIDBG_BASE_CONTAINER_H

/* Returns at once if the reader sees the same files, and otherwise within half a minute. */
void container_wait_for_reader(void);

#endif
