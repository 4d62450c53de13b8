/* The one-sided operations that wait for synchronisation. Each window has one list, in which those
 * of a target lie together. Readers never see these. Callers hold the lock. */
#ifndef MPIDBG_RECORD_RMA_LISTS_H
#define MPIDBG_RECORD_RMA_LISTS_H

#include "record/request.h"

/* False without memory. */
bool rma_list_add(struct request_private *request, uint32_t window);
void rma_list_remove(struct request_private *request);

/* The first for that target, or of the whole window for MPI_ANY_SOURCE. `next_rma` leads on. */
struct request_private *rma_list_first(uint32_t window, int target);

#endif
