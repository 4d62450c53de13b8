/* The symbols that a loaded program or library takes from others. */
#ifndef MPIDBG_BASE_ELF_IMPORTS_H
#define MPIDBG_BASE_ELF_IMPORTS_H

#include "base/shim.h"

#include <link.h>

struct import {
  const char *name;
  const void *target; /* in the object itself until the first call, if it is bound lazily */
  const void **slot;
};

/* Whether `matches` says so of any. */
bool imports_any(const struct dl_phdr_info *object, bool (*matches)(struct import, void *),
                 void *context);

void import_rebind(const struct dl_phdr_info *object, struct import import, const void *target);

/* Makes all that are loaded now call `hook` in place of that function. */
void imports_redirect(const char *name, const void *hook);

/* The same, only for the one that holds this address. */
void imports_redirect_in(const void *address, const char *name, const void *hook);

#endif
