/* Reports an object of Open MPI's whose class has been overwritten. See mpi/object.h. */
#include "base/memory.h"
#include "mpi/object.h"
#include "record/observation.h"

enum { DEEPEST = 16 };

static bool is_class(uint64_t address) {
  struct object_class class;
  for (int depth = 0; depth < DEEPEST && memory_fetch(&class, address, sizeof class); depth++) {
    if (!class.parent)
      return class.size == object_root_class()->size;
    address = class.parent;
  }
  return false;
}

SUBSCRIBER(lost_class, on_class_changed)
(uint64_t handle, uint64_t recorded, uint32_t site, unsigned call) {
  /* Another class means another object, made by a call that we do not see. */
  if (!object_root_class() || !is_class(recorded) || is_class(object_class(handle)))
    return;
  struct mpidbg_observation seen = {.kind = MPIDBG_OBSERVED_LOST_CLASS};
  seen.site = self.call ? self.call->record->site : 0;
  seen.details.lost_class = (struct mpidbg_lost_class){handle, object_class(handle)};
  seen.posted.site = site;
  seen.posted.call = call;
  observation_report_symbol(&seen, ((const struct object_class *)recorded)->name);
}
