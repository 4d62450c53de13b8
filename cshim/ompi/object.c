#include "ompi/object.h"

#include "base/memory.h"
#include "record/observation.h"

/* Of opal_class_t, as it has been since before Open MPI 2. */
struct class {
  const char *name;
  uint64_t parent;
  uint64_t others[5];
  size_t size;
};

enum { PLAIN_OBJECT_BYTES = 16, DEEPEST = 16 };

unsigned object_class_word;
static uint64_t root;

void objects_init(void) {
  const struct class *found = binding_next("opal_object_t_class");
  root = (uintptr_t)found;
  object_class_word = found && found->size > PLAIN_OBJECT_BYTES;
}

static bool is_class(uint64_t address) {
  struct class class;
  for (int depth = 0; depth < DEEPEST && memory_fetch(&class, address, sizeof class); depth++) {
    if (!class.parent)
      return class.size == ((const struct class *)root)->size;
    address = class.parent;
  }
  return false;
}

void object_report(uint64_t handle, uint64_t recorded, uint32_t site, unsigned call) {
  /* Another class means another object, made by a call that we do not see. */
  if (!root || !is_class(recorded) || is_class(object_class(handle)))
    return;
  struct mpidbg_observation seen = {.kind = MPIDBG_OBSERVED_LOST_CLASS};
  seen.site = self.call ? self.call->record->site : 0;
  seen.details.lost_class = (struct mpidbg_lost_class){handle, object_class(handle)};
  seen.posted.site = site;
  seen.posted.call = call;
  observation_report_symbol(&seen, ((const struct class *)recorded)->name);
}
