#include "base/elf_imports.h"

#include "base/memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_import(const ElfW(Rela) * relocation) {
  unsigned type = ELF64_R_TYPE(relocation->r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64 ||
         type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

/* The loader adds the bias to a table's address, unless it cannot write there. */
static const void *table_at(const struct dl_phdr_info *object, uintptr_t address) {
  return (const void *)(address < object->dlpi_addr ? address + object->dlpi_addr : address);
}

bool imports_any(const struct dl_phdr_info *object, bool (*matches)(struct import, void *),
                 void *context) {
  static const int tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
  uintptr_t bias = object->dlpi_addr;
  uintptr_t values[DT_NUM] = {0};
  for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
       part++)
    for (const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(bias + part->p_vaddr);
         part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
      if ((size_t)entry->d_tag < DT_NUM)
        values[entry->d_tag] = entry->d_un.d_val;
  const ElfW(Sym) *symbols = table_at(object, values[DT_SYMTAB]);
  const char *names = table_at(object, values[DT_STRTAB]);
  for (size_t t = 0; t < COUNT_OF(tables); t++) {
    const ElfW(Rela) *relocations = table_at(object, values[tables[t][0]]);
    for (size_t i = 0; i < values[tables[t][1]] / sizeof *relocations; i++) {
      if (!is_import(&relocations[i]))
        continue;
      const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
      struct import import = {.name = names + symbol->st_name,
                              .slot = (const void **)(bias + relocations[i].r_offset)};
      memcpy(&import.target, import.slot, sizeof import.target);
      if (symbol->st_shndx == SHN_UNDEF && matches(import, context))
        return true;
    }
  }
  return false;
}

struct redirection {
  const char *name;
  const void *hook;
  const void *within; /* NULL for all objects */
  const struct dl_phdr_info *object;
};

static const ElfW(Phdr) *
    part_around(const struct dl_phdr_info *object, unsigned type, uintptr_t address) {
  for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
       part++)
    if (part->p_type == type && address - object->dlpi_addr - part->p_vaddr < part->p_memsz)
      return part;
  return NULL;
}

void import_rebind(const struct dl_phdr_info *object, struct import import, const void *target) {
  uintptr_t slot = (uintptr_t)import.slot, page = slot - slot % page_bytes();
  const ElfW(Phdr) *loaded = part_around(object, PT_LOAD, slot);
  if (!loaded || !(loaded->p_flags & PF_W) || slot % sizeof slot)
    return;
  /* The loader protects only the pages that end within that part. */
  bool is_protected = part_around(object, PT_GNU_RELRO, page + page_bytes() - 1);
  if (!is_protected || syscall(SYS_mprotect, page, page_bytes(), PROT_READ | PROT_WRITE) == 0)
    *import.slot = target;
  if (is_protected)
    syscall(SYS_mprotect, page, page_bytes(), PROT_READ);
}

static bool redirect_import(struct import import, void *context) {
  const struct redirection *redirection = context;
  if (strcmp(import.name, redirection->name) == 0)
    import_rebind(redirection->object, import, redirection->hook);
  return false;
}

static int redirect_in(struct dl_phdr_info *object, size_t size, void *context) {
  (void)size;
  struct redirection *redirection = context;
  if (redirection->within && !part_around(object, PT_LOAD, (uintptr_t)redirection->within))
    return 0;
  redirection->object = object;
  return imports_any(object, redirect_import, context);
}

void imports_redirect_in(const void *address, const char *name, const void *hook) {
  dl_iterate_phdr(redirect_in, &(struct redirection){name, hook, address, NULL});
}

void imports_redirect(const char *name, const void *hook) { imports_redirect_in(NULL, name, hook); }
