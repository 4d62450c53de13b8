/* Looks up symbols, above all the functions that the shim stands in front of. */
#ifndef MPIDBG_BASE_NEXT_SYMBOL_H
#define MPIDBG_BASE_NEXT_SYMBOL_H

#include "base/shim.h"

#include <dlfcn.h>

/* NULL if there is none, which the program's dlerror() does not get to hear of. */
static inline void *symbol_in(void *scope, const char *name) {
  void *symbol = dlsym(scope, name);
  if (!symbol)
    dlerror();
  return symbol;
}

/* The definition that comes after the shim, and the one that the program gets. */
static inline void *next_symbol(const char *name) { return symbol_in(RTLD_NEXT, name); }
static inline void *any_symbol(const char *name) { return symbol_in(RTLD_DEFAULT, name); }

/* Whether both addresses lie in one program or library. */
static inline bool same_object(const void *symbol, const void *other) {
  Dl_info first;
  Dl_info second;
  return dladdr(symbol, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

static inline void *next_symbol_cached(void **slot, const char *name) {
  if (UNLIKELY(!*slot)) /* only for a call from another library's constructor */
    *slot = next_symbol(name);
  return *slot;
}

#define NEXT(name) ((__typeof__(&(name)))next_symbol_cached(&next_##name, #name))

/* Lets a file use NEXT(name). It is looked up early, because dlsym() is not for signal handlers or
 * the child of vfork(), and it would wipe what dlerror() has yet to tell the program. */
#define FIND_NEXT(name)                                                                            \
  static void *next_##name;                                                                        \
  __attribute__((constructor(101))) static void find_next_##name(void) { (void)NEXT(name); }

#endif
