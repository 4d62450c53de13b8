/* A word of memory whose bits show whether an answer that was worked out earlier still holds. */
#ifndef MPIDBG_BASE_WITNESS_H
#define MPIDBG_BASE_WITNESS_H

#include "base/shim.h"

typedef uint64_t witness_word __attribute__((may_alias));

struct witness {
  const witness_word *word;
  uint64_t mask, value;
};

/* That the word stays as it is now. */
static inline struct witness witness_of_word(const uint64_t *word) {
  return (struct witness){word, UINT64_MAX, __atomic_load_n(word, __ATOMIC_RELAXED)};
}

/* The whole word around the byte has to be readable. */
static inline struct witness witness_of_byte(const uint8_t *byte) {
  size_t place = (uintptr_t)byte % sizeof(witness_word);
  struct witness witness = {(const witness_word *)(byte - place), 0, 0};
  ((uint8_t *)&witness.mask)[place] = UINT8_MAX;
  ((uint8_t *)&witness.value)[place] = __atomic_load_n(byte, __ATOMIC_RELAXED);
  return witness;
}

/* Quicker, for one of a whole word. */
static inline bool witness_holds_whole(const struct witness *witness) {
  return __atomic_load_n(witness->word, __ATOMIC_RELAXED) == witness->value;
}

static inline bool witness_holds(const struct witness *witness) {
  return (__atomic_load_n(witness->word, __ATOMIC_RELAXED) & witness->mask) == witness->value;
}

#endif
