/* A fingerprint of a buffer's bytes, to tell whether they changed. */
#ifndef MPIDBG_CHECK_CHECKSUM_H
#define MPIDBG_CHECK_CHECKSUM_H

#include "types/footprint.h"

enum reading { READ_ALL, READ_UNMAPPED, READ_REFUSED };

/* Memory that is not `plain` is read through the kernel, which can refuse. The sum is the same. */
enum reading checksum(const struct footprint *footprint, bool plain, uint64_t *sum);

/* The same, quickly, for a few plain bytes without a gap. */
bool checksum_is_short(int64_t bytes);
uint64_t checksum_of_short(const char *data, size_t bytes);

/* What one plain block adds to the sum of a buffer that starts at `origin`. */
uint64_t checksum_of_piece(int64_t origin, int64_t start, int64_t bytes);

#endif
