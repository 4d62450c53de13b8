#include "heap/variables.h"

#include "base/memory.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

struct variables {
  struct scratch items, names;
  size_t count;
};

/* Copied, not mapped: a file that is rebuilt in place would fault. */
static bool read_part(int fd, struct scratch *into, uint64_t offset, uint64_t bytes) {
  return bytes < 1 << 30 && scratch_reserve(into, bytes + 1) &&
         pread(fd, into->data, bytes, (off_t)offset) == (ssize_t)bytes;
}

/* The start of the file, with its headers and build id, is in memory too. */
static bool is_what_was_loaded(const struct scratch *start, size_t bytes, uintptr_t bias,
                               int64_t low) {
  const ElfW(Ehdr) *file = start->data;
  if (file->e_phoff > bytes || file->e_phnum > (bytes - file->e_phoff) / sizeof(ElfW(Phdr)))
    return false;
  const ElfW(Phdr) *segments = (const void *)((const char *)file + file->e_phoff);
  const ElfW(Phdr) *first = NULL;
  bool has_ours = false;
  for (int i = 0; i < file->e_phnum; i++) {
    has_ours |= segments[i].p_type == PT_LOAD && (int64_t)(bias + segments[i].p_vaddr) == low;
    if (segments[i].p_type == PT_LOAD && segments[i].p_offset == 0)
      first = &segments[i];
  }
  return has_ours && first &&
         memcmp((const void *)(bias + first->p_vaddr), file, MIN(bytes, first->p_filesz)) == 0;
}

static int by_address(const void *left, const void *right) {
  int64_t a = ((const struct variable *)left)->low;
  int64_t b = ((const struct variable *)right)->low;
  return (a > b) - (a < b);
}

/* Aliases and Fortran's EQUIVALENCE make symbols overlap. Together they are one variable. */
static void join_overlapping(struct variables *variables) {
  struct variable *items = variables->items.data;
  size_t kept = 0;
  if (variables->count)
    qsort(items, variables->count, sizeof *items, by_address);
  for (size_t i = 0; i < variables->count; i++)
    if (kept && items[i].low < items[kept - 1].high)
      items[kept - 1].high = MAX(items[kept - 1].high, items[i].high);
    else
      items[kept++] = items[i];
  variables->count = kept;
}

static void add_symbols(struct variables *variables, int fd, const ElfW(Shdr) * table,
                        const ElfW(Shdr) * names, uintptr_t bias, struct variable bounds) {
  struct scratch symbols = {0};
  bool readable = read_part(fd, &symbols, table->sh_offset, table->sh_size) &&
                  read_part(fd, &variables->names, names->sh_offset, names->sh_size);
  for (size_t i = 0; readable && i < table->sh_size / sizeof(ElfW(Sym)); i++) {
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)symbols.data + i;
    int64_t low = (int64_t)(bias + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size && low >= bounds.low &&
        low < bounds.high && symbol->st_size <= (uint64_t)(bounds.high - low) &&
        symbol->st_name < names->sh_size &&
        scratch_reserve(&variables->items, (variables->count + 1) * sizeof bounds))
      ((struct variable *)variables->items.data)[variables->count++] = (struct variable){
          low, low + (int64_t)symbol->st_size, (char *)variables->names.data + symbol->st_name};
  }
  scratch_release(&symbols);
}

static void read_file(struct variables *variables, int fd, uintptr_t bias, struct variable bounds) {
  enum { START_BYTES = 2048 };
  struct scratch start = {0};
  struct scratch sections = {0};
  if (read_part(fd, &start, 0, START_BYTES) &&
      is_what_was_loaded(&start, START_BYTES, bias, bounds.low)) {
    const ElfW(Ehdr) *file = start.data;
    bool readable = read_part(fd, &sections, file->e_shoff, file->e_shnum * sizeof(ElfW(Shdr)));
    const ElfW(Shdr) *all = sections.data;
    const ElfW(Shdr) *table = NULL;
    for (int i = 0; readable && i < file->e_shnum; i++)
      if (all[i].sh_type == SHT_SYMTAB || (all[i].sh_type == SHT_DYNSYM && !table))
        table = &all[i];
    if (table && table->sh_link < file->e_shnum)
      add_symbols(variables, fd, table, &all[table->sh_link], bias, bounds);
  }
  scratch_release(&start);
  scratch_release(&sections);
}

struct variables *variables_create(const char *path, uintptr_t bias, int64_t low, int64_t high) {
  struct variables *variables = memory_allocate(sizeof *variables);
  int fd = variables ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (fd >= 0) {
    read_file(variables, fd, bias, (struct variable){low, high, NULL});
    join_overlapping(variables);
    close(fd);
  }
  return variables;
}

void variables_destroy(struct variables *variables) {
  if (variables) {
    scratch_release(&variables->items);
    scratch_release(&variables->names);
    memory_release(variables, sizeof *variables);
  }
}

static int by_place(const void *address, const void *item) {
  const struct variable *variable = item;
  return (*(const int64_t *)address >= variable->high) -
         (*(const int64_t *)address < variable->low);
}

const struct variable *variables_find(const struct variables *variables, int64_t address) {
  return variables && variables->count ? bsearch(&address, variables->items.data, variables->count,
                                                 sizeof(struct variable), by_place)
                                       : NULL;
}

const struct variable *variables_at(const struct variables *variables, size_t position) {
  const struct variable *items = variables ? variables->items.data : NULL;
  return items && position < variables->count ? &items[position] : NULL;
}
