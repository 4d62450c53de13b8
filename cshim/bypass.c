#include "bypass.h"

#include "store.h"

#include <link.h>

static const void *freeing[2];
static atomic_bool seen;

void bypass_init(const void *real_free, const void *real_realloc) {
  freeing[0] = real_free;
  freeing[1] = real_realloc;
}

static bool is_import(const ElfW(Rela) * relocation) {
  unsigned type = ELF64_R_TYPE(relocation->r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
         type == R_AARCH64_GLOB_DAT;
}

static bool imports_freeing(uintptr_t bias, uintptr_t table, size_t bytes) {
  /* The loader adds the bias to the table's address, unless it cannot write there. */
  const ElfW(Rela) *relocations = (const ElfW(Rela) *)(table < bias ? table + bias : table);
  for (size_t i = 0; table && i < bytes / sizeof *relocations; i++) {
    const void *const *slot = (const void *const *)(bias + relocations[i].r_offset);
    if (is_import(&relocations[i]) && (*slot == freeing[0] || *slot == freeing[1]))
      return true;
  }
  return false;
}

static int stop_at_bypass(struct dl_phdr_info *object, size_t size, void *unused) {
  uintptr_t bias = object->dlpi_addr;
  uintptr_t values[DT_NUM] = {0};
  (void)size, (void)unused;
  for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
       part++)
    for (const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(bias + part->p_vaddr);
         part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
      if ((size_t)entry->d_tag < DT_NUM)
        values[entry->d_tag] = entry->d_un.d_val;
  return imports_freeing(bias, values[DT_JMPREL], values[DT_PLTRELSZ]) ||
         imports_freeing(bias, values[DT_RELA], values[DT_RELASZ]);
}

bool bypass_look(void) {
  if (freeing[0] && !seen && dl_iterate_phdr(stop_at_bypass, NULL))
    seen = true;
  if (seen && recording)
    note_gap(MPIDBG_GAP_ALLOCATOR);
  return seen;
}

bool bypass_was_seen(void) { return seen; }
