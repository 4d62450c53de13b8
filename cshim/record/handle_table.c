#include "record/handle_table.h"

#include "base/map.h"
#include "base/memory.h"

enum { CAPACITY = 1 << 18, MOST_FREED = 1 << 12 };

uint32_t suspect_handles[1 << SUSPECT_BITS];
uint32_t freed_handles[MPIDBG_HANDLE_COUNT];

static struct scratch storage; /* entry 0 closes the ring of the freed */
static struct map by_key, freed_by_fortran;
static uint32_t made, first_free, freed_count;

static struct handle *at(uint32_t index) { return (struct handle *)storage.data + index; }

static uint32_t index_of(const struct handle *handle) { return handle - at(0); }

struct handle *handle_table_find(unsigned kind, uint64_t value) {
  uint32_t index = map_get(&by_key, handle_key(kind, value));
  return index ? at(index) : NULL;
}

struct handle *handle_table_find_freed(unsigned kind, int fortran) {
  uint32_t index = map_get(&freed_by_fortran, handle_key(kind, fortran));
  return index ? at(index) : NULL;
}

static void list_as_freed(struct handle *handle) {
  uint32_t index = index_of(handle);
  handle->newer = 0;
  handle->older = at(0)->older;
  at(handle->older)->newer = at(0)->older = index;
  if (handle->fortran >= 0)
    map_put(&freed_by_fortran, handle_key(handle->kind, handle->fortran), index);
  freed_handles[handle->kind]++;
  freed_count++;
}

static void unlist(struct handle *handle) {
  at(handle->older)->newer = handle->newer;
  at(handle->newer)->older = handle->older;
  if (handle->fortran >= 0)
    map_remove(&freed_by_fortran, handle_key(handle->kind, handle->fortran), index_of(handle));
  freed_handles[handle->kind]--;
  freed_count--;
}

void handle_table_set(struct handle *handle, enum handle_state state) {
  if (handle->state == HANDLE_FREED)
    unlist(handle);
  *handle_suspects(handle->key) +=
      (state >= HANDLE_UNCOMMITTED) - (handle->state >= HANDLE_UNCOMMITTED);
  handle->state = state;
  while (handle->references && (state == HANDLE_UNCOUNTED || state == HANDLE_FREED))
    references_drop(&handle->references, 0);
  if (state == HANDLE_FREED)
    list_as_freed(handle);
}

void handle_table_remove(struct handle *handle) {
  handle_table_set(handle, HANDLE_UNCOUNTED);
  map_remove(&by_key, handle->key, index_of(handle));
  handle->older = first_free;
  first_free = index_of(handle);
}

static void forget_freed_beyond(uint32_t most) {
  while (freed_count > most)
    handle_table_remove(at(at(0)->newer));
}

void handle_table_forget_freed(void) { forget_freed_beyond(0); }

struct handle *handle_table_add(unsigned kind, uint64_t value, int fortran) {
  struct handle *old = handle_table_find(kind, value);
  if (old)
    handle_table_remove(old);
  forget_freed_beyond(MOST_FREED);
  if (!first_free && made < CAPACITY && scratch_reserve(&storage, (made + 2) * sizeof *old))
    first_free = ++made;
  uint32_t index = first_free;
  if (!index || !map_put(&by_key, handle_key(kind, value), index))
    return NULL;
  first_free = at(index)->older;
  *at(index) = (struct handle){handle_key(kind, value), .fortran = fortran, .kind = kind};
  return at(index);
}
