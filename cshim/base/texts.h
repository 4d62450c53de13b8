/* Texts in the state file that many records share, stored once each. Callers hold the lock. */
#ifndef MPIDBG_BASE_TEXTS_H
#define MPIDBG_BASE_TEXTS_H

#include "base/shim.h"

/* Its block of words, or 0 when there is no room. See struct mpidbg_text for `unit`. */
uint32_t text_intern(const void *data, size_t bytes, unsigned unit);

static inline uint32_t string_intern(const char *string) {
  return text_intern(string, strlen(string), 0);
}

#endif
