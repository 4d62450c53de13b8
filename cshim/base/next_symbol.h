/* Reaches the functions that the shim stands in front of. */
#ifndef MPIDBG_BASE_NEXT_SYMBOL_H
#define MPIDBG_BASE_NEXT_SYMBOL_H

#include "base/shim.h"

#include <dlfcn.h>

/* NULL if there is none, which the program's dlerror() does not get to hear of. */
static inline void *next_symbol(const char *name) {
  void *symbol = dlsym(RTLD_NEXT, name);
  if (!symbol)
    dlerror();
  return symbol;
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
