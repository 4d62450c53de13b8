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
  struct mpidbg_finding finding = {.kind = MPIDBG_FINDING_CLASS, .reach = (int64_t)handle};
  finding.site = self.call ? self.call->record->site : 0;
  finding.offset = (int64_t)object_class(handle);
  finding.posted.site = site;
  finding.posted.call = call;
  finding_report_named(&finding, ((const struct class *)recorded)->name);
}
