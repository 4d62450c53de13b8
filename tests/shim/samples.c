/* The table of sampled blocks, against the sums of what was put in. */
#include "property.h"

#include "heap/samples.h"

enum { ORIGINS = 4, CAPACITY = SAMPLE_SETS * SAMPLE_WAYS };

static int64_t heard[ORIGINS];

static void listen(struct sample sample, int sign) { heard[sample.origin] += sign * (int64_t)sample.weight; }

static const void *block_number(int64_t number) { return (const void *)(uintptr_t)(0x55550000 + 48 * number); }

PROPERTY(a_full_table_keeps_the_weight_of_each_origin) {
  enum { BLOCKS = 20 * CAPACITY };
  int64_t added[ORIGINS] = {0};
  int64_t error = 0;
  for (int64_t i = 0; i < BLOCKS; i++) {
    uint32_t origin = random_between(0, ORIGINS - 1);
    struct sample sample = {random_between(1, 1000) << origin, 48, origin};
    sample_add(block_number(i), sample, random_word(), listen);
    added[origin] += (int64_t)sample.weight;
  }
  for (int origin = 0; origin < ORIGINS; origin++) {
    CHECK(4 * heard[origin] > 3 * added[origin] && 4 * heard[origin] < 5 * added[origin]);
    error += heard[origin] - added[origin];
  }
  CHECK(error == 0);

  int64_t kept = 0;
  for (int64_t i = 0; i < BLOCKS; i++) {
    bool exists = sample_exists(block_number(i));
    CHECK(!exists || sample_may_be(block_number(i)));
    CHECK(exists == (sample_remove(block_number(i), listen).weight != 0));
    kept += exists;
  }
  CHECK(kept == CAPACITY);
  for (int origin = 0; origin < ORIGINS; origin++)
    CHECK(heard[origin] == 0);
  for (int slot = 0; slot < SAMPLE_FILTER_SLOTS; slot++)
    CHECK(!sample_filter[slot]);
}

PROPERTY(a_block_that_was_freed_unseen_counts_once) {
  const void *block = block_number(random_between(0, 1000000));
  sample_add(block, (struct sample){500, 48, 0}, random_word(), listen);
  sample_add(block, (struct sample){700, 48, 1}, random_word(), listen);
  CHECK(heard[0] == 0 && heard[1] == 700);
  samples_replay(listen);
  CHECK(heard[0] == 0 && heard[1] == 1400);
}
