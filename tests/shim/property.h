/* Property tests of the shim's data structures. Each runs random operations on the real code and
 * on a naive model, in a process of its own. test_properties.py finds and runs them. */
#ifndef MPIDBG_TESTS_PROPERTY_H
#define MPIDBG_TESTS_PROPERTY_H

#include "base/shim.h"

#define PROPERTY(name)                                                                                                                     \
  static void name(void);                                                                                                                  \
  __attribute__((constructor)) static void add_##name(void) { property_add(#name, name); }                                                 \
  static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : property_fail(__FILE__, __LINE__, #condition))

void property_add(const char *name, void (*run)(void));
_Noreturn void property_fail(const char *file, int line, const char *condition);

/* The same for a given seed on every machine. */
uint64_t random_word(void);
int64_t random_between(int64_t least, int64_t most);

static inline bool one_in(int64_t chances) { return random_between(1, chances) == 1; }

/* From 1 up to 2 to the power of `bits`, with each magnitude about as likely. */
static inline int64_t random_size(int bits) { return random_between(1, INT64_C(1) << random_between(0, bits)); }

/* Creates a real state file in the current folder, with its table of words. */
void open_state_file(void);

#endif
