/* A checksum depends on each byte of its buffer, on no other, and not on how it was read. */
#include "property.h"
#include "random_buffer.h"

#include "base/memory.h"
#include "check/checksum.h"
#include "check/vector_sum.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Of its exact size, so that AddressSanitizer sees a read beyond it. */
static char *random_bytes(size_t bytes) {
  char *block = malloc(bytes);
  for (size_t at = 0; at < bytes; at += sizeof(uint64_t))
    memcpy(block + at, &(uint64_t){random_word()}, MIN(sizeof(uint64_t), bytes - at));
  return block;
}

static uint64_t sum_both_ways(const struct footprint *footprint) {
  uint64_t direct = 0, through_kernel = 1;
  CHECK(checksum(footprint, true, &direct) == READ_ALL);
  CHECK(checksum(footprint, false, &through_kernel) == READ_ALL);
  CHECK(direct == through_kernel);
  return direct;
}

static bool notices_flip(const struct footprint *footprint, char *byte) {
  uint64_t before = sum_both_ways(footprint);
  *(unsigned char *)byte ^= 1U << random_between(0, 7);
  return sum_both_ways(footprint) != before;
}

PROPERTY(a_checksum_follows_the_bytes_of_its_datatype) {
  char *arena = random_bytes(ARENA_BYTES);
  for (int trial = 0; trial < 200; trial++) {
    struct random_buffer buffer;
    random_buffer_init(&buffer, (uintptr_t)arena);
    for (int flip = 0; flip < 4; flip++) {
      char *byte = (char *)random_between(buffer.footprint.low, buffer.footprint.high - 1);
      CHECK(notices_flip(&buffer.footprint, byte) == buffer.has[byte - arena]);
    }
    random_buffer_deinit(&buffer);
  }
  free(arena);
}

PROPERTY(a_checksum_covers_a_block_of_any_length) {
  for (int trial = 0; trial < 60; trial++) {
    int64_t bytes = one_in(6) ? (1 << 16) + random_between(-1, 1) : random_size(18);
    char *block = random_bytes(bytes);
    struct footprint footprint;
    CHECK(footprint_init_dense(&footprint, (uintptr_t)block, bytes, 1));
    uint64_t sum = sum_both_ways(&footprint);
    CHECK(sum == sum_both_ways(&footprint));
    CHECK(!checksum_is_short(bytes) || sum == checksum_of_short(block, bytes));
    CHECK(notices_flip(&footprint, block + (one_in(2) ? bytes - 1 : random_between(0, bytes - 1))));
    free(block);
  }
}

/* Regular changes to regular data are what a weak sum misses. */
PROPERTY(the_sum_of_a_column_notices_swaps_and_signs) {
  enum { ROWS = 70 };
  static double matrix[ROWS][2];
  struct mpidbg_run run = {0, sizeof(double), sizeof matrix[0], ROWS, sizeof matrix - sizeof(double)};
  struct footprint column;
  CHECK(footprint_init(&column, (uintptr_t)matrix, 1, 0, &run, 1));
  for (int i = 0; i < ROWS; i++)
    matrix[i][0] = i;
  uint64_t intact = sum_both_ways(&column);
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < i; j++) {
      matrix[i][0] = j, matrix[j][0] = i;
      CHECK(sum_both_ways(&column) != intact);
      matrix[i][0] = -(double)i, matrix[j][0] = -(double)j;
      CHECK(sum_both_ways(&column) != intact);
      matrix[i][0] = i, matrix[j][0] = j;
    }
}

/* Each block's sum starts from its place, which no likely change of values may make up for. */
PROPERTY(the_sum_of_a_column_tells_small_integers_apart) {
  enum { VALUES = 40 };
  static int32_t matrix[2][2];
  static uint64_t sums[VALUES * VALUES];
  struct mpidbg_run cell = {0, sizeof(int32_t), 0, 1, 0};
  struct footprint column;
  CHECK(footprint_init(&column, (uintptr_t)matrix, 2, sizeof matrix[0], &cell, 1));
  for (int i = 0; i < VALUES * VALUES; i++) {
    matrix[0][0] = i / VALUES, matrix[1][0] = i % VALUES;
    sums[i] = sum_both_ways(&column);
    for (int j = 0; j < i; j++)
      CHECK(sums[i] != sums[j]);
  }
}

PROPERTY(a_checksum_tells_protected_memory_from_unmapped) {
  int64_t page = (int64_t)page_bytes();
  char *pages = memory_allocate(3 * page);
  struct footprint footprint;
  uint64_t sum;
  footprint_set_dense(&footprint, (uintptr_t)pages + random_between(1, page), page);
  CHECK(mprotect(pages + page, page, PROT_NONE) == 0);
  CHECK(checksum(&footprint, false, &sum) == READ_REFUSED);
  CHECK(munmap(pages + page, page) == 0);
  CHECK(checksum(&footprint, false, &sum) == READ_UNMAPPED);
}

enum { STEPS = 5, WORDS = (size_t)STEPS * STEP_BYTES / sizeof(uint64_t) };

static uint64_t words[WORDS];

static uint64_t sum_words(void) { return sum_long(0, (const char *)words, STEPS); }

PROPERTY(all_vector_instructions_give_one_sum) {
  for (int trial = 0; trial < 200; trial++) {
    size_t steps = random_size(4);
    char *data = random_bytes(steps * STEP_BYTES);
    uint64_t portable = sum_portably(trial, data, steps);
    CHECK(sum_long(trial, data, steps) == portable);
#if defined(__x86_64__)
    CHECK(!__builtin_cpu_supports("avx2") || sum_avx2(trial, data, steps) == portable);
#endif
    free(data);
  }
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

/* Regular changes to regular data are what a weak sum misses. */
PROPERTY(the_vector_sum_notices_flips_swaps_and_signs) {
  for (size_t i = 0; i < WORDS; i++)
    words[i] = 0x3ff0000000000000U + (i << 40); /* a ramp of doubles */
  uint64_t intact = sum_words();
  for (size_t i = 0; i < WORDS; i++) {
    for (unsigned bit = 0; bit < 64; bit++) {
      flip(i, WORDS, UINT64_C(1) << bit);
      CHECK(sum_words() != intact);
      flip(i, WORDS, UINT64_C(1) << bit);
    }
    for (size_t j = 0; j < i; j++) {
      swap(i, j);
      CHECK(sum_words() != intact);
      swap(i, j);
    }
    flip(0, i + 1, UINT64_C(1) << 63);
    CHECK(sum_words() != intact);
    flip(0, i + 1, UINT64_C(1) << 63);
  }
}

PROPERTY(the_vector_sum_notices_the_signs_of_zeros) {
  enum { MOST_STEPS = 1024 };
  static double positive[MOST_STEPS][STEP_BYTES / sizeof(double)];
  static double negative[MOST_STEPS][STEP_BYTES / sizeof(double)];
  for (size_t steps = 1; steps <= MOST_STEPS; steps++) {
    for (size_t i = 0; i < COUNT_OF(negative[0]); i++)
      negative[steps - 1][i] = -0.0;
    CHECK(sum_long(0, (const char *)negative, steps) != sum_long(0, (const char *)positive, steps));
  }
}
