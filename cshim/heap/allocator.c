#include "heap/allocator.h"

#include "base/memory.h"
#include "base/next_symbol.h"
#include "base/process.h"
#include "heap/bypass.h"

#include <gnu/libc-version.h>
#include <link.h>

struct allocator allocator;

static bool knows_sizes, is_glibc;

bool allocator_look_up(void) {
  static bool is_looking;
  if (is_looking)
    return false;
  is_looking = true;
#define FIND(name) (allocator.name = next_symbol(#name))
  FIND(malloc), FIND(calloc), FIND(realloc), FIND(memalign), FIND(aligned_alloc);
  FIND(posix_memalign), FIND(valloc), FIND(malloc_usable_size), FIND(free);
#undef FIND
  return true;
}

void allocator_identify(void) {
  allocator_is_ready();
  /* glibc's answer about another allocator's block would be garbage. */
  knows_sizes = same_object(allocator.malloc_usable_size, allocator.free);
  is_glibc = same_object(allocator.free, gnu_get_libc_version) && !process_is_under_valgrind();
}

static bool leads_to(const char *name, const void *object) {
  void *symbol = any_symbol(name);
  Dl_info found;
  const ElfW(Sym) *entry = NULL;
  /* A program that takes a function's address has a stub of that name, which leads on. */
  return !symbol || same_object(symbol, object) ||
         (dladdr1(symbol, &found, (void **)&entry, RTLD_DL_SYMENT) &&
          (!entry || entry->st_shndx == SHN_UNDEF));
}

bool heap_is_visible(void) { return knows_sizes && leads_to("free", &allocator); }

bool heap_sees_delete(void) {
  void *delete = any_symbol("_ZdlPv");
  return !delete || !same_object(delete, allocator.free);
}

bool heap_is_glibcs(void) { return is_glibc; }

bool heap_confirms(struct block block) {
  if (fenced_at((const void *)block.start).memory)
    return true;
  if (bypass_was_seen())
    return false;
  /* glibc's own function follows the size in the header, which may be any bytes by now. */
  size_t usable = is_glibc ? ((const size_t *)block.start)[-1] & ~(size_t)7
                           : allocator.malloc_usable_size((void *)block.start);
  size_t slack = page_bytes() + 64 + allocator.padding + (is_glibc ? 0 : block.bytes / 4);
  return usable >= block.bytes && usable - block.bytes <= slack;
}
