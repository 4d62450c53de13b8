/* A datatype's signature: the predefined types in it, in order, as one period that repeats.
 *
 * Only this module spells one, and only model/elements.py parses it. A stored one never changes,
 * but its `hash` becomes 0 when it is released, which tells a reader that the text may be
 * another's. */
#ifndef MPIDBG_TYPES_SIGNATURE_H
#define MPIDBG_TYPES_SIGNATURE_H

#include "base/words.h"

enum { SIGNATURE_PARTS = 48 };

/* Starts zeroed. */
struct signature {
  unsigned count;
  bool unknown; /* too long to keep, so it matches anything */
  struct {
    uint64_t element; /* its HANDLE_KEY() */
    int64_t bytes;
  } parts[SIGNATURE_PARTS];
};

void signature_add_element(struct signature *signature, uint64_t element, int64_t bytes);

/* Adds as many periods of `part` as make `bytes`. */
void signature_add(struct signature *signature, const struct signature *part, int64_t bytes);

/* The rest want the lock held. They name a signature by its block in the state, which is the same
 * for equal ones, and 0 for one that is unknown. */

/* The record of a predefined type, or NULL. */
typedef const struct mpidbg_datatype *element_lookup(uint64_t element);

/* Holds it. `fresh` is a predefined type that is only now being added, or NULL. */
uint32_t signature_store(const struct signature *signature, element_lookup *look_up,
                         const struct mpidbg_datatype *fresh);

static inline void signature_hold(uint32_t block) {
  if (block)
    ((struct mpidbg_signature *)words_at(block))->references++;
}

void signature_drop(uint32_t block);

static inline uint64_t signature_hash(uint32_t block) {
  return block ? ((const struct mpidbg_signature *)words_at(block))->hash : 0;
}

#endif
