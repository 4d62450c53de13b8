/* How many footprints hold each byte of the address space. Whatever it holds, an operation takes
 * time in proportion to the one footprint that it is given.
 *
 * The counts are binary numbers, with a bitmap for each digit. So footprints that share no byte
 * take an eighth of the size of the pages that they touch. Callers hold the lock. */
#ifndef MPIDBG_RECORD_BYTE_COUNTS_H
#define MPIDBG_RECORD_BYTE_COUNTS_H

#include "base/map.h"
#include "types/footprint.h"

/* Starts zeroed. */
struct byte_counts {
  struct map by_page;
  struct scratch bitmaps;
  uint32_t used, first_free;
  unsigned digits;
  bool incomplete; /* memory ran out, so it knows nothing until it is cleared */
};

/* These two leave out the bytes from `end` on. */
void byte_counts_add(struct byte_counts *counts, const struct footprint *footprint, int64_t end);
void byte_counts_subtract(struct byte_counts *counts, const struct footprint *footprint,
                          int64_t end);

/* A byte of the footprint whose count is not zero, or 0. */
int64_t byte_counts_find(struct byte_counts *counts, const struct footprint *footprint);

void byte_counts_clear(struct byte_counts *counts);

/* The steps (see types/footprint.h) for one of those operations. It stops counting beyond `most`.
 */
int64_t byte_counts_cost(const struct footprint *footprint, int64_t most);

#endif
