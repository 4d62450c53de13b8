/* Sums long stretches of bytes with the processor's best vector instructions. All of the variants
 * give the same sum. */
#ifndef MPIDBG_CHECK_VECTOR_SUM_H
#define MPIDBG_CHECK_VECTOR_SUM_H

#include "base/shim.h"

enum { STEP_WORDS = 32, STEP_BYTES = STEP_WORDS * sizeof(uint64_t), LANES = 4 };
enum { LINE_BYTES = 64, AHEAD_BYTES = 2048 };

typedef uint64_t lanes __attribute__((vector_size(LANES * sizeof(uint64_t))));
typedef uint64_t wide_lanes __attribute__((vector_size(2 * sizeof(lanes))));

#define ROTATED(value, bits) ((value) << (bits) | (value) >> (64 - (bits)))

/* Each word of a step has a chain of its own. The histories may be split over any number of lanes.
 */
static inline __attribute__((always_inline)) uint64_t
sum_chains(uint64_t sum, const char *chains, const char *histories, size_t history_bytes) {
  lanes ends = {0}, history = {0}, next;
#pragma GCC unroll 8
  for (size_t at = 0; at < STEP_BYTES; at += sizeof next) {
    memcpy(&next, chains + at, sizeof next);
    ends = ROTATED(ends, 11) + next;
  }
  for (size_t at = 0; at < history_bytes; at += sizeof next) {
    memcpy(&next, histories + at, sizeof next);
    history += next;
  }
#pragma GCC unroll 4
  for (int lane = 0; lane < LANES; lane++) /* apart, or the last step would cancel itself out */
    sum = hash_mix(sum, hash_mix(history[lane], 0) + ends[lane]);
  return sum;
}

/* Adding and rotating, unlike adding alone, notices an array whose signs were all flipped. It takes
 * several chains to keep the processor busy. */
#define DEFINE_SUM(name, vector, attribute)                                                        \
  static __attribute__((attribute)) uint64_t name(uint64_t sum, const char *data, size_t steps) {  \
    static const uint64_t seeds[STEP_WORDS] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,         \
                                               12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22,         \
                                               23, 24, 25, 26, 27, 28, 29, 30, 31, 32};            \
    vector chains[STEP_BYTES / sizeof(vector)], history = {0};                                     \
    memcpy(chains, seeds, sizeof chains);                                                          \
    for (; steps; steps--, data += STEP_BYTES) {                                                   \
      vector mixed = {0}, next;                                                                    \
      _Pragma("GCC unroll 8") for (size_t i = 0; i < COUNT_OF(chains); i++) {                      \
        if (i * sizeof next % LINE_BYTES == 0)                                                     \
          __builtin_prefetch((const char *)((uintptr_t)data + AHEAD_BYTES + i * sizeof next));     \
        memcpy(&next, data + i * sizeof next, sizeof next);                                        \
        next += chains[i];                                                                         \
        mixed += chains[i] = ROTATED(next, 23);                                                    \
      }                                                                                            \
      history += mixed;                                                                            \
    }                                                                                              \
    return sum_chains(sum, (const char *)chains, (const char *)&history, sizeof history);          \
  }

DEFINE_SUM(sum_portably, lanes, )

#if defined(__x86_64__)
DEFINE_SUM(sum_avx2, lanes, target("avx2"))
DEFINE_SUM(sum_avx512, wide_lanes, target("avx512vl"))
#endif

static __attribute__((noinline)) uint64_t sum_long(uint64_t sum, const char *data, size_t steps) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vbmi")) /* older processors slow down for vectors that wide */
    return sum_avx512(sum, data, steps);
  if (__builtin_cpu_supports("avx2"))
    return sum_avx2(sum, data, steps);
#endif
  return sum_portably(sum, data, steps);
}

#endif
