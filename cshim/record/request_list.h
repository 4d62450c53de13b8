/* The requests of a thread's latest MPI_Test, MPI_Waitany or the like.
 *
 * A loop gives such a call nearly the same array each time. So the set that record/request_set.h
 * makes for one call is kept here, and only what has changed is looked up again. Its requests stay
 * marked with `listed_by`, which counts only while the thread's `awaits_list` is set.
 *
 * Only its own thread touches a list. These functions take the lock themselves.
 */
#ifndef MPIDBG_RECORD_REQUEST_LIST_H
#define MPIDBG_RECORD_REQUEST_LIST_H

#include "record/request_set.h"

/* As request_set_begin(). It returns the thread's kept set, or else `own`. */
struct request_set *request_list_begin(struct request_set *own, struct call *call, unsigned id,
                                       unsigned traits, int count, const MPI_Request *handles);

/* As request_set_end(), for a call that completes those that it has chosen. */
int request_list_end(struct request_set *set, int result, int chosen, const int *positions);

#endif
