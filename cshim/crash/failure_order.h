/* Notes, as a rank fails, whether another had gone before it. Only then can that be known: the
 * launcher ends all the others within a millisecond, and in any order.
 *
 * The failing thread writes `header->outlived` and then `header->failed_at`, once. It reads the
 * headers of the other ranks on its node from their files, and skips any that is not whole yet.
 */
#ifndef MPIDBG_CRASH_FAILURE_ORDER_H
#define MPIDBG_CRASH_FAILURE_ORDER_H

/* Only a rank's first failure counts. Safe in a signal handler. */
void failure_note(void);

/* An exit is a failure unless it is the program's plain end. */
void failure_note_exit(int status);

#endif
