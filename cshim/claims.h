/* The memory that the buffers of active requests lay claim to. Callers hold the lock.
 *
 * Claims are found by their bounds, which is quick unless many lie within each other, as the
 * columns of a matrix do. The steps that searches waste on those then pay for setting claims aside
 * and counting their bytes. So a job takes at most a few times as long as with the better of the
 * two ways, and one with few buffers never pays for counting.
 */
#ifndef MPIDBG_CLAIMS_H
#define MPIDBG_CLAIMS_H

#include "footprint.h"
#include "spans.h"

#pragma GCC visibility push(hidden)
extern struct spans claims[2]; /* by role */
#pragma GCC visibility pop

/* The first buffer of that role that the visitor accepts, or 0. It is shown at least those that
 * share a byte with the footprint. `asker` tells the places in the program apart. */
uint32_t claims_find(enum mpidbg_role role, const struct footprint *footprint, uint64_t asker,
                     span_visitor *visit, void *context);

/* After spans_remove() has returned true. */
void claims_uncount(uint32_t buffer);

#endif
