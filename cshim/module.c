#include "module.h"

#include "lock.h"
#include "map.h"
#include "words.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 4096 };

static struct pool pool;
static struct map by_place; /* of a name at a load address, since both get reused */

struct search {
  uint64_t *addresses;
  unsigned count;
  uint64_t located; /* one bit for each */
};

void modules_init(void) {
  pool_init(&pool, MPIDBG_TABLE_MODULES, sizeof(struct mpidbg_module), 0, CAPACITY);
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

static uint32_t add(const struct dl_phdr_info *object) {
  char resolved[PATH_MAX];
  const char *path = object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe";
  if (realpath(path, resolved))
    path = resolved;
  uint32_t index = pool_extend(&pool, 1);
  if (index) {
    struct mpidbg_module *module = (struct mpidbg_module *)pool.records + index;
    module->bias = object->dlpi_addr;
    module->path = words_store_text(path, strlen(path), 0);
    copy_build_id(object, module);
  }
  return index;
}

static uint32_t index_of(const struct dl_phdr_info *object) {
  uint64_t place = hash_bytes(object->dlpi_addr, object->dlpi_name, strlen(object->dlpi_name));
  state_lock();
  uint32_t index = map_get(&by_place, place);
  if (!index && (index = add(object)))
    map_put(&by_place, place, index);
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
