#include "heap/bypass.h"

#include "base/elf_imports.h"
#include "base/state_file.h"
#include "entry/loading.h"

static const void *freeing[2];
static atomic_bool seen;

void bypass_init(const void *real_free, const void *real_realloc) {
  freeing[0] = real_free;
  freeing[1] = real_realloc;
}

static bool is_freeing(struct import import, void *unused) {
  (void)unused;
  return import.target == freeing[0] || import.target == freeing[1];
}

static int stop_at_bypass(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size;
  return imports_any(object, is_freeing, unused);
}

bool bypass_look(void) {
  if (freeing[0] && !seen && loading_was_deep() && dl_iterate_phdr(stop_at_bypass, NULL))
    seen = true;
  if (seen && recording)
    note_gap(MPIDBG_GAP_ALLOCATOR);
  return seen;
}

bool bypass_was_seen(void) { return seen; }
