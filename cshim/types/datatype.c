#include "types/datatype.h"

#include "base/words.h"
#include "types/typemap.h"

#include <stdio.h>

enum { CAPACITY = 1 << 19 };

struct pool datatype_pool;
struct map datatype_by_handle;

static struct map made_at; /* sites, by the handles that are not yet freed */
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

static const struct mpidbg_datatype *record_of(uint64_t handle) {
  uint32_t index = map_get(&datatype_by_handle, handle);
  return index ? datatype_at(index) : NULL;
}

static void note_elements(uint32_t index, const struct signature *signature) {
  uint32_t element = signature->count == 1 && !signature->unknown
                         ? map_get(&datatype_by_handle, signature->parts[0].element)
                         : 0;
  datatype_private(index)->element_bytes = datatype_at(element ? element : index)->size;
  datatype_private(index)->real_width = element ? datatype_private(element)->real_width : 0;
}

static void store(struct mpidbg_datatype fresh, const struct typemap *map) {
  fresh.signature =
      signature_store(&map->signature, record_of, fresh.constructor[0] ? NULL : &fresh);
  uint32_t index = pool_take(&datatype_pool);
  if (!index || !map_put(&datatype_by_handle, fresh.handle, index)) {
    signature_drop(fresh.signature);
    note_gap(MPIDBG_GAP_DATATYPES);
    return;
  }
  struct mpidbg_datatype *datatype = datatype_at(index);
  if (map->signature.unknown && map->size)
    note_gap(MPIDBG_GAP_SIGNATURES);
  store_layout(&fresh, &map->layout);
  if (map->field_count && (map->signature.count > 1 || map->signature.unknown))
    fresh.fields = words_store(map->fields, map->field_count * sizeof *map->fields);
  fresh.field_count = fresh.fields ? map->field_count : 0;
  fresh.shuffled = map->shuffled;
  fresh.scattered = map->scattered;
  record_begin(&datatype->sequence);
  fresh.sequence = datatype->sequence;
  fresh.id = id_after(datatype->id, index);
  *datatype = fresh;
  record_end(&datatype->sequence);
  const struct mpidbg_run *run = words_at(fresh.runs);
  bool dense =
      fresh.run_count == 1 && run->count == 1 && !run->offset && run->length == fresh.extent;
  *datatype_private(index) = (struct datatype_private){
      .references = 1,
      .serial = ++committed,
      .scattered = map->scattered,
      .dense = dense,
      .elements_apart = dense && fresh.size == fresh.extent ? INT64_MAX : 0};
  note_elements(index, &map->signature);
}

static void forget(uint32_t index) {
  on_datatype_forgotten(index);
  datatype_at(index)->freed = true;
  map_remove(&datatype_by_handle, datatype_at(index)->handle, index);
  datatype_drop(index);
}

void datatype_forget(MPI_Datatype handle) {
  uint32_t index = datatype_find(handle);
  if (index)
    forget(index);
}

static void add(MPI_Datatype handle, const char *name, uint32_t site) {
  state_lock();
  uint32_t index = datatype_find(handle);
  bool is_shared = index && datatype_private(index)->is_shared;
  if (is_shared)
    forget(index);
  state_unlock();
  if (index && !is_shared)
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
  fresh.made = map_get(&made_at, fresh.handle);
  store(fresh, &map);
  if (is_shared && (index = datatype_find(handle)))
    datatype_private(index)->is_shared = true;
  state_unlock();
  typemap_deinit(&map);
}

static void add_predefined(MPI_Datatype handle, const char *name, int reals) {
  add(handle, name, 0);
  state_lock();
  uint32_t index = datatype_find(handle);
  int64_t width = index && reals ? datatype_at(index)->size / reals : 0;
  if (width == sizeof(float) || width == sizeof(double))
    datatype_private(index)->real_width = width;
  state_unlock();
}

void datatypes_add_predefined(void) { binding_each_datatype(add_predefined); }

void datatype_made(const struct call *call, MPI_Datatype handle, MPI_Datatype origin) {
  state_lock();
  uint32_t site = map_get(&made_at, HANDLE_KEY(origin));
  if (site || (site = call->record->site))
    map_put(&made_at, HANDLE_KEY(handle), site);
  state_unlock();
}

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

void datatypes_given(const struct call *call, const MPI_Datatype *handles, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    datatype_committed(call, handles[i]); /* it may well be */
#ifndef OPEN_MPI
    state_lock();
    uint32_t index = datatype_find(handles[i]);
    if (index && datatype_at(index)->constructor[0])
      datatype_private(index)->is_shared = true;
    state_unlock();
#endif
  }
}

void datatype_decoded(const struct call *call, MPI_Datatype decoded, const MPI_Datatype *parts) {
  datatypes_given(call, parts, typemap_part_count(decoded));
}

void datatype_freeing(const struct call *call, MPI_Datatype handle) {
  if (self.locked)
    return;
  bool is_nested = self.call && call_is_nested(call);
  state_lock();
  uint32_t index = datatype_find(handle), made = map_get(&made_at, HANDLE_KEY(handle));
  if (made)
    map_remove(&made_at, HANDLE_KEY(handle), made);
  if (index && datatype_at(index)->constructor[0]) {
    datatype_check(index);
    /* ROMIO frees the handles that it has got for itself, which are the program's too. */
    if (is_nested && call_is_mpis(call))
      datatype_private(index)->is_shared = true;
    else if (!datatype_private(index)->is_shared)
      forget(index);
  }
  state_unlock();
}

void datatype_retire(uint32_t index) {
  /* A layout can be large, and the history needs only the name. */
  struct mpidbg_datatype *datatype = datatype_at(index);
  record_begin(&datatype->sequence);
  words_release(datatype->runs, datatype->run_count * sizeof(struct mpidbg_run));
  words_release(datatype->fields, datatype->field_count * sizeof(struct mpidbg_field));
  datatype->runs = datatype->run_count = datatype->fields = datatype->field_count = 0;
  record_end(&datatype->sequence);
  if (!(index = retire(&retired, index)))
    return;
  datatype = datatype_at(index);
  record_begin(&datatype->sequence);
  signature_drop(datatype->signature);
  datatype->signature = 0;
  record_end(&datatype->sequence);
  pool_give(&datatype_pool, index);
}
