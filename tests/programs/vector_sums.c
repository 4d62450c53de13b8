/* Prints each change of a buffer that a variant of the shim's sum does not notice. */
#include "check/vector_sum.h"

#include <stdio.h>

enum { MOST_STEPS = 1024, STEPS = 5, WORDS = (size_t)STEPS * STEP_BYTES / sizeof(uint64_t) };

static uint64_t words[WORDS];
static double zeros[2][MOST_STEPS][STEP_BYTES / sizeof(double)];

static uint64_t sum(void) {
  const char *data = (const char *)words;
  uint64_t portable = sum_wide(0, data, STEPS);
  bool agree = sum_long(0, data, STEPS) == portable;
#if defined(__x86_64__)
  agree &= !__builtin_cpu_supports("avx2") || sum_avx2(0, data, STEPS) == portable;
#endif
  if (!agree)
    puts("the variants differ");
  return portable;
}

static void flip(size_t first, size_t stride, uint64_t bits) {
  for (size_t i = first; i < WORDS; i += stride)
    words[i] ^= bits;
}

static void swap(size_t i, size_t j) {
  uint64_t word = words[i];
  words[i] = words[j];
  words[j] = word;
}

int main(void) {
  unsigned tried = 0;
  for (size_t i = 0; i < WORDS; i++)
    words[i] = 0x3ff0000000000000U + (i << 40); /* a ramp of doubles */
  uint64_t intact = sum();
  for (size_t i = 0; i < WORDS; i++) {
    for (unsigned bit = 0; bit < 64; bit++, tried++) {
      flip(i, WORDS, UINT64_C(1) << bit);
      if (sum() == intact)
        printf("bit %u of word %zu\n", bit, i);
      flip(i, WORDS, UINT64_C(1) << bit);
    }
    for (size_t j = 0; j < i; j++, tried++) {
      swap(i, j);
      if (sum() == intact)
        printf("words %zu and %zu swapped\n", i, j);
      swap(i, j);
    }
    flip(0, i + 1, UINT64_C(1) << 63);
    if (sum() == intact)
      printf("the sign of one word in %zu\n", i + 1);
    flip(0, i + 1, UINT64_C(1) << 63);
  }
  for (size_t steps = 1; steps <= MOST_STEPS; steps++, tried++) {
    uint64_t positive = sum_long(0, (const char *)zeros[0], steps);
    for (size_t i = 0; i < STEP_BYTES / sizeof(double); i++)
      zeros[1][steps - 1][i] = -0.0;
    if (sum_long(0, (const char *)zeros[1], steps) == positive)
      printf("the signs of %zu steps of zeros\n", steps);
  }
  printf("%u changes\n", tried);
}
