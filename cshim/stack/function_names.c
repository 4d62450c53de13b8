#include "stack/function_names.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

static bool read_at(int fd, void *into, size_t bytes, uint64_t offset) {
  return pread(fd, into, bytes, (off_t)offset) == (ssize_t)bytes;
}

static bool read_section(int fd, const Elf64_Ehdr *file, unsigned index, Elf64_Shdr *section) {
  return read_at(fd, section, sizeof *section, file->e_shoff + index * sizeof *section);
}

/* Where its name starts among the names, or 0. */
static uint32_t search_symbols(int fd, const Elf64_Shdr *table, uint64_t address) {
  Elf64_Sym symbols[128];
  for (uint64_t done = 0; done < table->sh_size; done += sizeof symbols) {
    size_t bytes = MIN(sizeof symbols, table->sh_size - done);
    if (!read_at(fd, symbols, bytes, table->sh_offset + done))
      break;
    for (size_t i = 0; i < bytes / sizeof *symbols; i++)
      if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
          address - symbols[i].st_value < symbols[i].st_size)
        return symbols[i].st_name;
  }
  return 0;
}

static void name_by_file(int fd, uintptr_t pc, uintptr_t base, char *name, size_t bytes) {
  Elf64_Ehdr file;
  Elf64_Shdr table, names;
  if (!read_at(fd, &file, sizeof file, 0))
    return;
  for (unsigned i = 0; i < file.e_shnum && read_section(fd, &file, i, &table); i++) {
    if (table.sh_type != SHT_SYMTAB || !read_section(fd, &file, table.sh_link, &names))
      continue;
    uint32_t start = search_symbols(fd, &table, file.e_type == ET_DYN ? pc - base : pc);
    if (!start || pread(fd, name, bytes - 1, (off_t)(names.sh_offset + start)) < 0)
      name[0] = '\0';
  }
}

void function_name(uintptr_t pc, char *name, size_t bytes) {
  Dl_info found, program;
  memset(name, 0, bytes);
  if (!dladdr((void *)pc, &found))
    return;
  if (found.dli_sname) {
    memcpy(name, found.dli_sname, strnlen(found.dli_sname, bytes - 1));
    return;
  }
  bool is_program =
      dladdr((void *)getauxval(AT_PHDR), &program) && program.dli_fbase == found.dli_fbase;
  int fd = open(is_program ? "/proc/self/exe" : found.dli_fname, O_RDONLY | O_CLOEXEC);
  if (fd >= 0) {
    name_by_file(fd, pc, (uintptr_t)found.dli_fbase, name, bytes);
    close(fd);
  }
}
