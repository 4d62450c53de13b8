#include "check/shared_bytes.h"

#include "record/byte_counts.h"

enum { REMEMBERED = 1024, FEW_STEPS = 4096 };

/* Halos meet again on every step, and comparing two faces of a cube takes a while. */
static struct pair {
  struct identity {
    uint64_t address, count, serial;
  } buffers[2];
} known_apart[REMEMBERED];

static struct identity identity_of(const struct buffer_argument *argument) {
  return (struct identity){argument->address, argument->count,
                           datatype_private(argument->datatype)->serial};
}

static struct pair *place_of(const struct pair *pair) {
  uint64_t hash = 0;
  for (size_t i = 0; i < COUNT_OF(pair->buffers); i++)
    hash = hash_mix(hash, pair->buffers[i].address ^ pair->buffers[i].serial << 48);
  return &known_apart[hash % REMEMBERED];
}

/* Comparing run with run is quadratic where the runs of both lie within each other. */
static int64_t shared_byte(const struct footprint *a, const struct footprint *b) {
  static struct byte_counts counts;
  int64_t byte = footprint_overlap(a, b, FEW_STEPS);
  if (byte < 0)
    byte = footprint_overlap(a, b, byte_counts_cost(a, INT32_MAX) + byte_counts_cost(b, INT32_MAX));
  if (byte >= 0)
    return byte;
  byte_counts_add(&counts, a, b->high);
  byte = counts.incomplete ? footprint_overlap(a, b, INT64_MAX / 2) : byte_counts_find(&counts, b);
  byte_counts_clear(&counts);
  return byte;
}

__attribute__((noinline)) bool buffers_meet(struct overlap_search *search,
                                            const struct buffer_argument *other) {
  struct footprint footprint;
  if (!argument_footprint(other, &footprint) || footprint.high <= search->footprint->low ||
      search->footprint->high <= footprint.low)
    return false;
  struct pair pair = {{identity_of(search->argument), identity_of(other)}};
  struct pair *known = place_of(&pair);
  footprint_steps += STEPS_FOR_BUFFERS;
  if (memcmp(known, &pair, sizeof pair) == 0)
    return false;
  search->byte = shared_byte(search->footprint, &footprint);
  if (!search->byte)
    *known = pair;
  return search->byte != 0;
}
