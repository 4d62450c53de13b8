/* Sums long stretches of bytes with the processor's best vector instructions. All of the variants
 * give the same sum. */
#ifndef MPIDBG_CHECK_VECTOR_SUM_H
#define MPIDBG_CHECK_VECTOR_SUM_H

#include "base/shim.h"

enum { LANES = 4, CHAINS = 8, LINE_BYTES = 64, AHEAD_BYTES = 2048 };

typedef uint64_t lanes __attribute__((vector_size(LANES * sizeof(uint64_t))));

enum { STEP_BYTES = CHAINS * sizeof(lanes) };

#define ROTATED(value, bits) ((value) << (bits) | (value) >> (64 - (bits)))

/* Adding and rotating, unlike adding alone, notices an array whose signs were all flipped. It takes
 * several chains to keep the processor busy. */
static inline __attribute__((always_inline)) uint64_t sum_wide(uint64_t sum, const char *data,
                                                               size_t steps) {
  lanes chains[CHAINS];
  lanes history = {0};
#pragma GCC unroll 8
  for (uint64_t i = 0; i < CHAINS; i++)
    chains[i] = (lanes){1, 2, 3, 4} + i * LANES;
  for (; steps; steps--, data += STEP_BYTES) {
    lanes mixed = {0};
#pragma GCC unroll 4
    for (size_t line = 0; line < STEP_BYTES; line += LINE_BYTES)
      __builtin_prefetch((const char *)((uintptr_t)data + AHEAD_BYTES + line));
#pragma GCC unroll 8
    for (int i = 0; i < CHAINS; i++) {
      lanes next;
      memcpy(&next, data + i * sizeof next, sizeof next);
      next += chains[i];
      mixed += chains[i] = ROTATED(next, 23);
    }
    history += mixed;
  }
  lanes ends = {0};
#pragma GCC unroll 8
  for (int i = 0; i < CHAINS; i++)
    ends = ROTATED(ends, 11) + chains[i];
#pragma GCC unroll 4
  for (int lane = 0; lane < LANES; lane++) /* apart, or the last step would cancel itself out */
    sum = hash_mix(sum, hash_mix(history[lane], 0) + ends[lane]);
  return sum;
}

#if defined(__x86_64__)
static __attribute__((target("avx2"))) uint64_t sum_avx2(uint64_t sum, const char *data,
                                                         size_t steps) {
  return sum_wide(sum, data, steps);
}

/* For its rotation. The vectors stay at 256 bits, as wider ones slow some processors down. */
static __attribute__((target("avx512vl"))) uint64_t sum_avx512(uint64_t sum, const char *data,
                                                               size_t steps) {
  return sum_wide(sum, data, steps);
}
#endif

static __attribute__((noinline)) uint64_t sum_long(uint64_t sum, const char *data, size_t steps) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vl"))
    return sum_avx512(sum, data, steps);
  if (__builtin_cpu_supports("avx2"))
    return sum_avx2(sum, data, steps);
#endif
  return sum_wide(sum, data, steps);
}

#endif
