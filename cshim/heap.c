/* The allocator's wrappers, which chain to whichever allocator the process has. */
#include "heap.h"

#include "release.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

static struct {
  void (*free)(void *);
  void *(*realloc)(void *, size_t);
  size_t (*usable_size)(void *);
} next;

static void *same_object_or_null(void *symbol, void *other) {
  Dl_info first;
  Dl_info second;
  return dladdr(symbol, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase
             ? symbol
             : NULL;
}

static bool resolve(void) {
  static _Thread_local bool resolving __attribute__((tls_model("initial-exec")));
  if (resolving)
    return false;
  resolving = true;
  void *release = dlsym(RTLD_NEXT, "free");
  next.realloc = dlsym(RTLD_NEXT, "realloc");
  /* glibc's answer about another allocator's block would be garbage. */
  next.usable_size = same_object_or_null(dlsym(RTLD_NEXT, "malloc_usable_size"), release);
  __atomic_store_n(&next.free, release, __ATOMIC_RELEASE);
  resolving = false;
  return true;
}

bool heap_is_visible(void) {
  void *program_free = dlsym(RTLD_DEFAULT, "free");
  Dl_info found;
  const ElfW(Sym) *symbol = NULL;
  /* A program that takes the address of free() has a stub of that name, which leads here. */
  bool is_stub = dladdr1(program_free, &found, (void **)&symbol, RTLD_DL_SYMENT) &&
                 (!symbol || symbol->st_shndx == SHN_UNDEF);
  return (next.free || resolve()) && next.usable_size &&
         (is_stub || same_object_or_null(program_free, &next));
}

EXPORT void free(void *block) {
  if (UNLIKELY(!next.free) && !resolve())
    return;
  if (UNLIKELY(release_matters()) && block && next.usable_size)
    release_check(MPIDBG_FINDING_FREE, block, next.usable_size(block), __builtin_return_address(0));
  next.free(block);
}

EXPORT void *realloc(void *block, size_t bytes) {
  if (UNLIKELY(!next.free) && !resolve())
    return NULL;
  if (UNLIKELY(release_matters()) && block && next.usable_size)
    release_check(MPIDBG_FINDING_REALLOC, block, next.usable_size(block),
                  __builtin_return_address(0));
  return next.realloc(block, bytes);
}
