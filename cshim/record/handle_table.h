/* The handles that the program has been given, and those that it has freed lately.
 *
 * It counts the program's references, and not MPI's: an object that a pending operation or another
 * datatype keeps alive is still freed for the program. Callers hold the lock, and a pointer is good
 * until they add an entry or let go of the lock. Readers see none of this. */
#ifndef MPIDBG_RECORD_HANDLE_TABLE_H
#define MPIDBG_RECORD_HANDLE_TABLE_H

#include "record/handle_references.h"

enum handle_state {
  HANDLE_LIVE,
  HANDLE_UNCOUNTED, /* the program may hold references that we have not seen it take */
  HANDLE_UNCOMMITTED,
  HANDLE_FREED,
};

struct handle {
  uint64_t key;
  uint32_t references;
  uint32_t made_site, freed_site;
  uint16_t made_call, freed_call;
  int32_t fortran;       /* -1 if it is the same as in C */
  uint32_t older, newer; /* among the freed */
  uint8_t kind;          /* enum mpidbg_handle_kind */
  uint8_t state;         /* enum handle_state */
};

enum { SUSPECT_BITS = 14 };

#pragma GCC visibility push(hidden)
/* These may be read without the lock. The first counts the uncommitted and the freed by hash. */
extern uint32_t suspect_handles[1 << SUSPECT_BITS];
extern uint32_t freed_handles[MPIDBG_HANDLE_COUNT];
#pragma GCC visibility pop

static inline uint64_t handle_key(unsigned kind, uint64_t value) {
  return value ^ (uint64_t)kind << 58;
}

static inline uint32_t *handle_suspects(uint64_t key) {
  return &suspect_handles[key * 0x9e3779b97f4a7c15U >> (64 - SUSPECT_BITS)];
}

/* These three return NULL if there is none, or no room. The last replaces any with that value. */
struct handle *handle_table_find(unsigned kind, uint64_t value);
struct handle *handle_table_find_freed(unsigned kind, int fortran);
struct handle *handle_table_add(unsigned kind, uint64_t value, int fortran);

/* One that is neither live nor uncommitted loses its references. */
void handle_table_set(struct handle *handle, enum handle_state state);

void handle_table_remove(struct handle *handle);
void handle_table_forget_freed(void);

#endif
