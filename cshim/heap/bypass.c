#include "heap/bypass.h"

#include "base/elf_imports.h"
#include "base/next_symbol.h"
#include "base/state_file.h"

static const void *freeing[2];
static atomic_bool has_deep_library, seen;

void bypass_init(const void *real_free, const void *real_realloc) {
  freeing[0] = real_free;
  freeing[1] = real_realloc;
}

void bypass_note_deep_library(void) { has_deep_library = true; }

/* A program with a dlopen() of its own need not pass the call on to ours. */
static bool may_have_deep_library(void) {
  static enum { UNKNOWN, OURS, OTHER } first;
  if (first == UNKNOWN)
    first = same_object(any_symbol("dlopen"), freeing) ? OURS : OTHER;
  return has_deep_library || first == OTHER;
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
  if (freeing[0] && !seen && may_have_deep_library() && dl_iterate_phdr(stop_at_bypass, NULL))
    seen = true;
  if (seen && recording)
    note_gap(MPIDBG_GAP_ALLOCATOR);
  return seen;
}

bool bypass_was_seen(void) { return seen; }
