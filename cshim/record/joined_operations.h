/* A loop that puts or gets one element after another needs no request for each. Once a line has
 * several pending for a target, the latest one's buffer grows to take in those that follow it in
 * memory, and also stands for further puts from the same bytes. */
#ifndef MPIDBG_RECORD_JOINED_OPERATIONS_H
#define MPIDBG_RECORD_JOINED_OPERATIONS_H

#include "record/request.h"

/* For a one-sided call without a handle, within a change. False if it needs a request after all. */
bool operation_join(const struct call *call);

#endif
