/* A fingerprint of a buffer's bytes, to tell whether they changed. */
#ifndef MPIDBG_CHECKSUM_H
#define MPIDBG_CHECKSUM_H

#include "footprint.h"

/* Memory that is not `plain` is read through the kernel, which can refuse. False if it did. */
bool checksum(const struct footprint *footprint, bool plain, uint64_t *sum);

#endif
