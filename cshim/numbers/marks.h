/* The NaNs that the shim makes. IEEE 754 leaves a NaN's payload to diagnostics, and arithmetic,
 * copies and messages all hand it on. So a NaN can say where it came from, on whichever rank it is
 * met, and an exception whose result is dropped is never heard of again.
 *
 *   made by an operation   any sign | 7ff | 1 0000 | mark:18 | detail:29
 *   unset heap memory      0        | 7ff | 0 1 | mark:18 || 0 | ff | 0 | place:22
 *
 * A float has the first of these without the detail. The four zeros keep it a number to
 * interpreters that box their pointers in NaNs. The second signals as a double, and its lower half
 * does as a float. Its upper half can only be a quiet float. The place counts the words of the
 * block, from a start that depends on the mark.
 */
#ifndef MPIDBG_NUMBERS_MARKS_H
#define MPIDBG_NUMBERS_MARKS_H

#include "base/launcher.h"

enum { MARK_BITS = 18, DETAIL_BITS = 29, PLACE_MASK = MPIDBG_UNSET_PERIOD / 8 - 1 };
enum { MARK_MASK = (1 << MARK_BITS) - 1, DETAIL_MASK = (1 << DETAIL_BITS) - 1 };
enum { UNSET_HIGH = 0x7ff40000, UNSET_LOW = 0x7f800000 };

#define SIGN_BIT (UINT64_C(1) << 63)
#define EXPONENT_BITS (UINT64_C(0x7ff) << 52)
#define QUIET_BIT (UINT64_C(1) << 51)
#define QUIET_NAN (EXPONENT_BITS | QUIET_BIT)
#if defined(__x86_64__)
#define DEFAULT_NAN (SIGN_BIT | QUIET_NAN)
#else
#define DEFAULT_NAN QUIET_NAN
#endif

/* A float or a double. */
struct number {
  uint64_t bits;
  unsigned width;
};

static inline struct number number_in(const void *address, unsigned width) {
  uint32_t narrow = 0;
  uint64_t wide = 0;
  if (width == sizeof narrow)
    memcpy(&narrow, address, sizeof narrow);
  else
    memcpy(&wide, address, sizeof wide);
  return (struct number){wide | narrow, width};
}

/* A NaN or an infinity as a double, without making it quiet. 0 for a finite number. */
static inline uint64_t widened(struct number number) {
  if (number.width == sizeof(double))
    return (number.bits & EXPONENT_BITS) == EXPONENT_BITS ? number.bits : 0;
  if ((number.bits >> 23 & 0xff) != 0xff)
    return 0;
  return (number.bits >> 31 << 63) | EXPONENT_BITS | (number.bits & 0x7fffff) << DETAIL_BITS;
}

static inline bool is_infinite(struct number number) {
  return (widened(number) & ~SIGN_BIT) == EXPONENT_BITS;
}

static inline bool is_nan(struct number number) { return widened(number) && !is_infinite(number); }

/* A rank numbers its operations, and its allocations, from here. */
static inline uint32_t first_mark(uint32_t needed) {
  return 1 + hash_strong(0, launcher_rank() + 1) % (MARK_MASK - needed);
}

/* `nan` with this payload, and with its own sign. */
static inline struct number marked(struct number nan, uint32_t mark, uint32_t detail) {
  if (nan.width == sizeof(float))
    return (struct number){(nan.bits & 0x80000000) | 0x7fc00000 | mark, nan.width};
  return (struct number){(nan.bits & SIGN_BIT) | QUIET_NAN | (uint64_t)mark << DETAIL_BITS | detail,
                         nan.width};
}

/* 0 unless an operation has made it. */
static inline uint32_t operation_mark(struct number number) {
  uint64_t payload = (widened(number) & ~SIGN_BIT) ^ QUIET_NAN;
  return payload >> (DETAIL_BITS + MARK_BITS) ? 0 : payload >> DETAIL_BITS;
}

static inline bool is_low_half(uint32_t half) { return (half & ~PLACE_MASK) == UNSET_LOW; }

static inline bool is_high_half(uint32_t half) { return (half & ~MARK_MASK) == UNSET_HIGH; }

/* Negation and fabs() change only the sign, and raise nothing. */
static inline enum mpidbg_oddity oddity_of(struct number number) {
  enum { COMPILERS_SIGNALLING_FLOAT = 0x7fa00000 };
  uint64_t wide = widened(number);
  if (!wide)
    return MPIDBG_ODDITY_NONE;
  if (is_infinite(number))
    return MPIDBG_ODDITY_INFINITY;
  if (wide == DEFAULT_NAN)
    return MPIDBG_ODDITY_DEFAULT;
  if (operation_mark(number))
    return MPIDBG_ODDITY_MARKED;
  if (is_low_half(wide) && is_high_half((wide & ~SIGN_BIT & ~QUIET_BIT) >> 32))
    return wide & QUIET_BIT ? MPIDBG_ODDITY_TAINTED : MPIDBG_ODDITY_UNSET;
  uint32_t as_float = UNSET_LOW | (wide >> DETAIL_BITS & 0x7fffff);
  if (is_high_half(as_float) && !(wide & DETAIL_MASK))
    return MPIDBG_ODDITY_TAINTED;
  if (number.width == sizeof(float) && is_low_half(as_float) &&
      as_float != COMPILERS_SIGNALLING_FLOAT)
    return MPIDBG_ODDITY_UNSET;
  return MPIDBG_ODDITY_NONE;
}

#endif
