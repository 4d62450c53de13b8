#include "datatype.h"

#include "typemap.h"
#include "words.h"

#include <stdio.h>

enum { CAPACITY = 1 << 19 };

struct pool datatype_pool;
struct map datatype_by_handle;

static struct retired retired;
static uint64_t committed;

void datatypes_init(void) {
  pool_init(&datatype_pool, MPIDBG_TABLE_DATATYPES, sizeof(struct mpidbg_datatype),
            sizeof(struct datatype_private), CAPACITY);
}

static void store_layout(struct mpidbg_datatype *datatype, const struct layout *layout) {
  if (!layout->unknown)
    datatype->runs = words_store(layout->runs, layout->count * sizeof *layout->runs);
  if (datatype->runs)
    datatype->run_count = layout->count;
  else
    note_gap(MPIDBG_GAP_LAYOUTS);
}

static void store(struct mpidbg_datatype fresh, const struct typemap *map) {
  fresh.signature = signature_store(&map->signature, fresh.constructor[0] ? "" : fresh.name);
  uint32_t index = pool_take(&datatype_pool);
  if (!index || !map_put(&datatype_by_handle, fresh.handle, index)) {
    note_gap(MPIDBG_GAP_DATATYPES);
    return;
  }
  struct mpidbg_datatype *datatype = datatype_at(index);
  store_layout(&fresh, &map->layout);
  fresh.shuffled = map->shuffled;
  record_begin(&datatype->sequence);
  fresh.sequence = datatype->sequence;
  fresh.id = id_after(datatype->id, index);
  *datatype = fresh;
  record_end(&datatype->sequence);
  const struct mpidbg_run *run = words_at(fresh.runs);
  bool dense =
      fresh.run_count == 1 && run->count == 1 && !run->offset && run->length == fresh.extent;
  *datatype_private(index) = (struct datatype_private){0, 1, ++committed, map->scattered, dense};
}

static void add(MPI_Datatype handle, const char *name, uint32_t site) {
  state_lock();
  bool known = datatype_find(handle);
  state_unlock();
  if (known)
    return;
  struct typemap map;
  typemap_init(&map, handle);
  struct mpidbg_datatype fresh = {
      .handle = HANDLE_KEY(handle),
      .object_class = object_class(HANDLE_KEY(handle)),
      .size = map.size,
      .extent = map.extent,
      .site = site,
      .fortran = FORTRAN_HANDLE(Type, handle),
  };
  snprintf(fresh.constructor, sizeof fresh.constructor, "%s", map.constructor);
  snprintf(fresh.name, sizeof fresh.name, "%s", name);
  state_lock();
  store(fresh, &map);
  state_unlock();
  typemap_deinit(&map);
}

static void add_predefined(MPI_Datatype handle, const char *name) { add(handle, name, 0); }

void datatypes_add_predefined(void) { binding_each_datatype(add_predefined); }

void datatype_committed(const struct call *call, MPI_Datatype handle) {
  if (handle != mpi.datatype_null)
    add(handle, "", call->record->site);
}

void datatype_named(MPI_Datatype handle, const char *name) {
  state_lock();
  uint32_t index = datatype_find(handle);
  if (index && datatype_at(index)->constructor[0]) {
    struct mpidbg_datatype *datatype = datatype_at(index);
    record_begin(&datatype->sequence);
    snprintf(datatype->name, sizeof datatype->name, "%s", name);
    record_end(&datatype->sequence);
  }
  state_unlock();
}

void datatype_freeing(MPI_Datatype handle) {
  if (self.locked)
    return;
  state_lock();
  uint32_t index = datatype_find(handle);
  if (index && datatype_at(index)->constructor[0]) {
    datatype_check(index);
    datatype_at(index)->freed = true;
    map_remove(&datatype_by_handle, HANDLE_KEY(handle), index);
    datatype_drop(index);
  }
  state_unlock();
}

void datatype_retire(uint32_t index) {
  /* A layout can be large, and the history needs only the name. */
  struct mpidbg_datatype *datatype = datatype_at(index);
  record_begin(&datatype->sequence);
  words_release(datatype->runs, datatype->run_count * sizeof(struct mpidbg_run));
  datatype->runs = datatype->run_count = 0;
  record_end(&datatype->sequence);
  if ((index = retire(&retired, index)))
    pool_give(&datatype_pool, index);
}
