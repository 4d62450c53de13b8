/* Open MPI's handles point at objects that start with their class. A stray write there shows only
 * much later, as a crash deep in MPI, so the class is recorded and held against the object. */
#ifndef MPIDBG_MPI_OBJECT_H
#define MPIDBG_MPI_OBJECT_H

#include "base/witness.h"
#include "mpi/events.h"

/* Of opal_class_t, as it has been since before Open MPI 2. */
struct object_class {
  const char *name;
  uint64_t parent;
  uint64_t others[5];
  size_t size;
};

#pragma GCC visibility push(hidden)
extern unsigned object_class_word; /* a debug build puts another word first */
#pragma GCC visibility pop

void objects_init(void);

/* The class that all others derive from. NULL in any other MPI. */
const struct object_class *object_root_class(void);

/* These two give 0 in any other MPI. The first is for a handle that is not null. */
static inline uint64_t object_class_of_live(uint64_t handle) {
#ifdef OPEN_MPI
  return ((const uint64_t *)handle)[object_class_word];
#else
  (void)handle;
  return 0;
#endif
}

static inline uint64_t object_class(uint64_t handle) {
  return LIKELY(handle) ? object_class_of_live(handle) : 0;
}

static inline bool object_has_changed(uint64_t handle, uint64_t recorded) {
  return LIKELY(recorded) && UNLIKELY(object_class_of_live(handle) != recorded) &&
         level >= MPIDBG_LEVEL_CHECK;
}

/* That it has not. Only for one that has a recorded class. */
static inline struct witness object_witness(uint64_t handle, uint64_t recorded) {
  return (struct witness){(const uint64_t *)handle + object_class_word, UINT64_MAX, recorded};
}

/* With the lock, before the handle goes to MPI. `site` and `call` are those that made it. */
static inline void object_check(uint64_t handle, uint64_t recorded, uint32_t site, unsigned call) {
  if (UNLIKELY(object_has_changed(handle, recorded)))
    on_class_changed(handle, recorded, site, call);
}

#endif
