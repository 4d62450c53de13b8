/* Reads a buffer's bytes, as stretches without a gap. Callers hold the lock. */
#ifndef MPIDBG_TYPES_STRETCHES_H
#define MPIDBG_TYPES_STRETCHES_H

#include "types/footprint.h"

struct stretch {
  const uint8_t *bytes; /* which may be a copy */
  size_t length;
  uintptr_t address;
};

typedef void stretch_visitor(struct stretch stretch, void *context);

/* Memory that is not `plain` is read through the kernel. False if that refuses. */
bool footprint_read(const struct footprint *footprint, bool plain, stretch_visitor *visit,
                    void *context);

#endif
