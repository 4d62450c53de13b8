#include "stack/module.h"

#include "base/lock.h"
#include "base/map.h"
#include "base/state_file.h"
#include "base/texts.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 1 << (64 - MPIDBG_OFFSET_BITS) };

static struct pool pool; /* beside each record, the name that it was loaded by */
static struct map by_name;

struct search {
  uint64_t *addresses;
  unsigned count;
  uint64_t located; /* one bit for each */
};

const struct mpidbg_module *module_at(uint32_t index) {
  return (const struct mpidbg_module *)pool.records + index;
}

void modules_init(void) {
  pool_init(&pool, MPIDBG_TABLE_MODULES, sizeof(struct mpidbg_module), sizeof(uint32_t), CAPACITY);
}

static struct range segment_around(const struct dl_phdr_info *object, uintptr_t address) {
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    int64_t low = (int64_t)(object->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_LOAD && address - low < segment->p_memsz)
      return (struct range){low, low + (int64_t)segment->p_memsz};
  }
  return (struct range){0};
}

static bool contains(const struct dl_phdr_info *object, uintptr_t address) {
  return segment_around(object, address).high != 0;
}

static int widen_to_segment(struct dl_phdr_info *object, size_t size, void *context) {
  struct range *range = context;
  (void)size;
  if (!contains(object, range->low))
    return 0;
  *range = segment_around(object, range->low);
  return 1;
}

struct range module_segment(const void *address) {
  struct range range = {(int64_t)(uintptr_t)address, 0};
  dl_iterate_phdr(widen_to_segment, &range);
  return range;
}

static void copy_build_id(const struct dl_phdr_info *object, struct mpidbg_module *module) {
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    uintptr_t at = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type != PT_NOTE || !contains(object, at))
      continue;
    uintptr_t padding = segment->p_align == 8 ? 7 : 3;
    for (uintptr_t end = at + segment->p_memsz; at + sizeof(ElfW(Nhdr)) <= end;) {
      const ElfW(Nhdr) *note = (const void *)at;
      uintptr_t content = (at + sizeof *note + note->n_namesz + padding) & ~padding;
      at = (content + note->n_descsz + padding) & ~padding;
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" && at <= end) {
        module->build_id_bytes = MIN(note->n_descsz, sizeof module->build_id);
        memcpy(module->build_id, (const void *)content, module->build_id_bytes);
        return;
      }
    }
  }
}

/* A library keeps its record wherever it is loaded again. Without a build id, only its address
 * can tell it from another of that name. */
struct key {
  struct mpidbg_module module;
  uint32_t name;
};

static bool matches(uint32_t index, const void *sought) {
  const struct key *key = sought;
  const struct mpidbg_module *module = module_at(index);
  return ((const uint32_t *)pool.privates)[index] == key->name &&
         module->build_id_bytes == key->module.build_id_bytes &&
         memcmp(module->build_id, key->module.build_id, sizeof module->build_id) == 0 &&
         (module->build_id_bytes || module->bias == key->module.bias);
}

static uint32_t add(const char *name, struct key key, uint64_t hash) {
  static char resolved[PATH_MAX]; /* under the state's lock; malloc() may have little stack */
  key.module.path = key.name ? string_intern(realpath(name, resolved) ? resolved : name) : 0;
  uint32_t index = key.module.path ? pool_extend(&pool, 1) : 0;
  if (!index) {
    note_gap(MPIDBG_GAP_MODULES);
    return 0;
  }
  ((struct mpidbg_module *)pool.records)[index] = key.module;
  ((uint32_t *)pool.privates)[index] = key.name;
  map_add(&by_name, hash, index);
  return index;
}

static uint32_t index_of(const struct dl_phdr_info *object) {
  const char *name = object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe";
  struct key key = {.module.bias = object->dlpi_addr};
  copy_build_id(object, &key.module);
  state_lock();
  key.name = string_intern(name);
  uint64_t hash = key.module.build_id_bytes ? key.name : hash_mix(key.name, key.module.bias);
  hash = hash_bytes(hash, key.module.build_id, key.module.build_id_bytes);
  uint32_t index = map_find(&by_name, hash, matches, &key);
  if (!index)
    index = add(name, key, hash);
  state_unlock();
  return index;
}

static int locate_in(struct dl_phdr_info *object, size_t size, void *context) {
  struct search *search = context;
  uint64_t index = 0;
  (void)size;
  for (unsigned i = 0; i < search->count; i++) {
    if (search->located >> i & 1 || !contains(object, search->addresses[i]))
      continue;
    search->located |= UINT64_C(1) << i;
    if (index || (index = index_of(object)))
      search->addresses[i] =
          index << MPIDBG_OFFSET_BITS | (search->addresses[i] - object->dlpi_addr);
  }
  return search->located == (UINT64_C(1) << search->count) - 1;
}

void modules_locate(uint64_t *addresses, unsigned count) {
  struct search search = {addresses, count, 0};
  dl_iterate_phdr(locate_in, &search);
}
