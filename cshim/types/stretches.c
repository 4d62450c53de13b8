#include "types/stretches.h"

#include "base/memory.h"

enum { COPIED_BYTES = 1 << 16 };

struct reading {
  bool plain;
  stretch_visitor *visit;
  void *context;
};

static bool read_run(const struct mpidbg_run *run, void *context) {
  static uint8_t copy[COPIED_BYTES];
  const struct reading *reading = context;
  for (int64_t block = 0; block < run->count; block++) {
    uintptr_t address = run->offset + block * run->stride;
    if (reading->plain) {
      reading->visit((struct stretch){(const uint8_t *)address, run->length, address},
                     reading->context);
      continue;
    }
    for (int64_t done = 0; done < run->length; done += COPIED_BYTES) {
      size_t length = MIN(run->length - done, COPIED_BYTES);
      if (!memory_fetch(copy, address + done, length))
        return true;
      reading->visit((struct stretch){copy, length, address + done}, reading->context);
    }
  }
  return false;
}

bool footprint_read(const struct footprint *footprint, bool plain, stretch_visitor *visit,
                    void *context) {
  struct reading reading = {plain, visit, context};
  return !footprint_visit(footprint, footprint->low, footprint->high, read_run, &reading);
}
