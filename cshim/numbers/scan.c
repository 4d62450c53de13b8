#include "numbers/scan.h"

#include "base/memory.h"
#include "numbers/arming.h"
#include "numbers/origins.h"
#include "numbers/unset.h"
#include "types/stretches.h"

enum { GROUP_BYTES = 256 };

struct pass {
  const struct scan *scan;
  struct range bounds;
  int64_t bytes_before; /* those of the footprint that lie before the present stretch */
  uint64_t last_key;    /* of the number before, whose like need no second look */
  unsigned unmarked;    /* a bit for each sort of number without a mark that it has met */
  bool has_searched;    /* for the allocation of half a word */
};

static bool has_received[MPIDBG_ODDITY_TAINTED + 1];
static bool default_nan_is_constant = DEFAULT_NAN == QUIET_NAN;

void scan_note_default_constant(void) { default_nan_is_constant = true; }

static struct mpidbg_observation sighting(const struct pass *pass, struct number number,
                                          size_t offset) {
  const struct scan *scan = pass->scan;
  struct mpidbg_observation seen = observation_of_number(MPIDBG_OBSERVED_NUMBER_CARRIED, number);
  struct mpidbg_number *details = &seen.details.number_carried;
  if (scan->real_width || scan->op)
    details->element = (pass->bytes_before + (int64_t)offset) /
                       (scan->real_width ? scan->real_width : scan->element_bytes);
  details->clues =
      (scan->op ? MPIDBG_CLUE_REDUCED : 0) | (scan->is_printed ? MPIDBG_CLUE_PRINTED : 0);
  return seen;
}

/* Once for each kind, mark and direction, and again when there are other clues. */
static bool report(const struct pass *pass, struct mpidbg_observation *seen,
                   const struct origin *origin, struct number number) {
  const struct scan *scan = pass->scan;
  const struct mpidbg_number *details = &seen->details.number_carried;
  uint64_t key = hash_strong(seen->kind, (uint64_t)details->oddity << 32 | details->mark);
  key = hash_strong(key, origin && !details->mark ? origin->mark : 0);
  if (!origin || !details->mark)
    key = hash_strong(key, details->clues << 1 | scan->is_received);
  if (!numbers_is_new(key))
    return false;
  uint32_t allocated = seen->current.site;
  scan->describe(scan, seen);
  if (details->oddity >= MPIDBG_ODDITY_UNSET)
    seen->current = (struct mpidbg_operation){.site = allocated};
  seen->site = seen->posted.site;
  if (origin)
    origin_report(origin, number, seen);
  else
    numbers_report(seen, NULL);
  return true;
}

static bool is_made_by_this_call(const struct scan *scan, const struct origin *origin) {
  return origin && scan->is_in_reduction && self.record && origin->call == self.record->calls;
}

static void examine_marked(const struct pass *pass, struct number number, size_t offset) {
  struct mpidbg_observation seen = sighting(pass, number, offset);
  const struct origin *origin = origin_of_nan(number);
  if (origin && pass->scan->is_received && !is_made_by_this_call(pass->scan, origin))
    return;
  if (origin)
    seen.kind = MPIDBG_OBSERVED_NUMBER_ESCAPED;
  if (report(pass, &seen, origin, number) && origin)
    origins_report_all(); /* it may have come of an infinity */
}

static bool is_identity(struct number infinity, enum mpidbg_op op) {
  if (widened(infinity) & SIGN_BIT)
    return op == MPIDBG_OP_MAX || op == MPIDBG_OP_MAXLOC;
  return op == MPIDBG_OP_MIN || op == MPIDBG_OP_MINLOC;
}

/* An infinity, or a NaN that no trap has marked. Either may be a constant. */
static void examine_unmarked(struct pass *pass, struct number number, size_t offset) {
  const struct scan *scan = pass->scan;
  struct mpidbg_observation seen = sighting(pass, number, offset);
  struct mpidbg_number *details = &seen.details.number_escaped;
  bool is_infinity = is_infinite(number);
  unsigned sort = is_infinity ? 2U << (widened(number) >> 63) : 1;
  if (pass->unmarked & sort || (is_infinity && is_identity(number, scan->op)))
    return;
  pass->unmarked |= sort;
  const struct origin *origin = origin_likeliest(is_infinity, pass->bounds, &details->clues);
  if (scan->is_received && !is_made_by_this_call(scan, origin)) {
    has_received[details->oddity] = true;
    details->clues = 0;
    report(pass, &seen, NULL, number);
    return;
  }
  if (arming_has_missed(is_infinity ? DIVISION | OVERFLOWED : INVALID))
    details->clues |= MPIDBG_CLUE_UNSEEN;
  else if (!origin)
    return;
  details->clues |= scan->is_received ? MPIDBG_CLUE_REDUCED : 0;
  details->clues |= has_received[details->oddity] ? MPIDBG_CLUE_CAUGHT : 0;
  details->clues |= is_infinity || default_nan_is_constant ? 0 : MPIDBG_CLUE_DISTINCT;
  seen.kind = MPIDBG_OBSERVED_NUMBER_ESCAPED;
  report(pass, &seen, origin, number);
}

static void report_unset(const struct pass *pass, struct mpidbg_observation *seen) {
  const struct mpidbg_number *details = &seen->details.unset_used;
  if ((pass->scan->is_received && details->clues & MPIDBG_CLUE_OWN) ||
      (pass->scan->is_printed && !pass->scan->is_formatted))
    return;
  if (pass->scan->is_received)
    unset_note_foreign(details->mark);
  else if (pass->scan->op || pass->scan->is_formatted)
    seen->kind = MPIDBG_OBSERVED_UNSET_USED;
  report(pass, seen, NULL, (struct number){0});
}

static void examine_real(struct pass *pass, struct stretch stretch, size_t offset) {
  struct number number = number_in(stretch.bytes + offset, pass->scan->real_width);
  enum mpidbg_oddity oddity = oddity_of(number);
  bool is_unset = oddity >= MPIDBG_ODDITY_UNSET;
  uint64_t key = is_unset ? unset_likeness(number) : widened(number) >> DETAIL_BITS;
  /* The halves of unset words take turns. Only an operand is worth the search for a lower one. */
  bool is_unmarked = is_unset && !key;
  bool is_wanted =
      !is_unmarked || (!pass->has_searched && (pass->scan->op || pass->scan->is_formatted));
  if (!oddity || !is_wanted || (key && key == pass->last_key) ||
      !(seeks & (is_unset ? MPIDBG_SEEKS_UNINITIALIZED : MPIDBG_SEEKS_NANS)))
    return;
  pass->last_key = key;
  pass->has_searched |= is_unmarked;
  if (oddity == MPIDBG_ODDITY_MARKED) {
    examine_marked(pass, number, offset);
  } else if (!is_unset) {
    examine_unmarked(pass, number, offset);
  } else {
    struct mpidbg_observation seen = sighting(pass, number, offset);
    if (unset_trace(number, stretch.address + offset, &seen) || pass->scan->is_received)
      report_unset(pass, &seen);
  }
}

/* A long double leaves most of its second word alone. */
static bool may_be_padding(const struct scan *scan, uintptr_t address) {
  return scan->element_bytes >= sizeof(long double) && address & sizeof(uint64_t);
}

/* Of other types, whose bits may look like anything. */
static void examine_word(struct pass *pass, struct stretch stretch, size_t offset) {
  struct number word = number_in(stretch.bytes + offset, sizeof(uint64_t));
  if (may_be_padding(pass->scan, stretch.address + offset) ||
      oddity_of(word) != MPIDBG_ODDITY_UNSET || unset_likeness(word) == pass->last_key)
    return;
  pass->last_key = unset_likeness(word);
  struct mpidbg_observation seen = sighting(pass, word, offset);
  seen.details.unset_used.width = pass->scan->element_bytes;
  if (pass->scan->is_received ? unset_trace(word, 0, &seen)
                              : unset_trace_word(word.bits, stretch.address + offset, &seen))
    report_unset(pass, &seen);
}

static void examine_half(struct pass *pass, struct stretch stretch, size_t offset) {
  struct number half = number_in(stretch.bytes + offset, sizeof(uint32_t));
  if (pass->has_searched || may_be_padding(pass->scan, stretch.address + offset) ||
      oddity_of(half) < MPIDBG_ODDITY_UNSET)
    return;
  struct mpidbg_observation seen = sighting(pass, half, offset);
  seen.details.unset_used.oddity = MPIDBG_ODDITY_UNSET;
  seen.details.unset_used.width = pass->scan->element_bytes;
  if (unset_trace_half(half.bits, stretch.address + offset, &seen)) {
    pass->has_searched = true;
    report_unset(pass, &seen);
  }
}

/* Returns the length of the groups that have no odd number. Adding one to an exponent of all ones
 * carries into the sign. */
static inline __attribute__((always_inline)) size_t skip(const uint8_t *bytes, size_t length,
                                                         unsigned width) {
  typedef uint64_t lanes __attribute__((vector_size(32)));
  uint64_t exponents = width == sizeof(double) ? EXPONENT_BITS : 0x7f8000007f800000;
  uint64_t ones = exponents & ~(exponents << 1);
  size_t skipped = 0;
  for (; length - skipped >= GROUP_BYTES; skipped += GROUP_BYTES) {
    lanes carries = {0}, words;
#pragma GCC unroll 16
    for (size_t offset = 0; offset < GROUP_BYTES; offset += sizeof words) {
      memcpy(&words, bytes + skipped + offset, sizeof words);
      carries |= (words & exponents) + ones;
    }
    if ((carries[0] | carries[1] | carries[2] | carries[3]) & ~exponents)
      break;
  }
  return skipped;
}

#if defined(__x86_64__)
static __attribute__((target("avx2"))) size_t skip_avx2(const uint8_t *bytes, size_t length,
                                                        unsigned width) {
  return skip(bytes, length, width);
}
#endif

static size_t skip_ordinary(const uint8_t *bytes, size_t length, unsigned width) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2"))
    return skip_avx2(bytes, length, width);
#endif
  return skip(bytes, length, width);
}

static inline __attribute__((always_inline)) void
each_odd_number(struct pass *pass, struct stretch stretch, size_t offset, unsigned width,
                void (*examine)(struct pass *, struct stretch, size_t)) {
  for (; offset + width <= stretch.length; offset += GROUP_BYTES) {
    offset += skip_ordinary(stretch.bytes + offset, stretch.length - offset, width);
    size_t end = MIN(offset + GROUP_BYTES, stretch.length);
    for (size_t at = offset; at + width <= end; at += width)
      if (widened(number_in(stretch.bytes + at, width)))
        examine(pass, stretch, at);
  }
}

/* In a struct, in packed data or in a pickle: at any place, and in either order of bytes. Only a
 * whole mark of our own is proof there. */
static void find_own_nans(struct pass *pass, struct stretch stretch) {
  enum { SECOND_BYTE = 0xf8 };
  const uint8_t *start = stretch.bytes, *end = start + stretch.length;
  for (const uint8_t *at = start; (at = memchr(at, SECOND_BYTE, end - at)); at++)
    for (int is_big = 0; is_big < 2; is_big++) {
      ptrdiff_t offset = at - start - (is_big ? 1 : 6);
      if (offset < 0 || offset + sizeof(double) > stretch.length)
        continue;
      struct number nan = number_in(start + offset, sizeof(double));
      nan.bits = is_big ? __builtin_bswap64(nan.bits) : nan.bits;
      if (nan.bits & DETAIL_MASK && origin_of_nan(nan) &&
          nan.bits >> DETAIL_BITS != pass->last_key) {
        pass->last_key = nan.bits >> DETAIL_BITS;
        examine_marked(pass, nan, offset);
      }
    }
}

static void scan_stretch(struct stretch stretch, void *context) {
  struct pass *pass = context;
  const struct scan *scan = pass->scan;
  if (scan->real_width == sizeof(double)) {
    each_odd_number(pass, stretch, 0, sizeof(double), examine_real);
  } else if (scan->real_width) {
    each_odd_number(pass, stretch, 0, sizeof(float), examine_real);
  } else {
    if (!scan->is_received && origins_have_nans())
      find_own_nans(pass, stretch);
    if (seeks & MPIDBG_SEEKS_UNINITIALIZED && scan->op)
      each_odd_number(pass, stretch, -stretch.address % 4, sizeof(uint32_t), examine_half);
    if (seeks & MPIDBG_SEEKS_UNINITIALIZED && !scan->is_printed && !pass->has_searched)
      each_odd_number(pass, stretch, -stretch.address % 8, sizeof(uint64_t), examine_word);
  }
  pass->bytes_before += (int64_t)stretch.length;
}

void scan_footprint(const struct scan *scan, const struct footprint *footprint) {
  struct pass pass = {scan, .bounds = {footprint->low, footprint->high}};
  if (!footprint_read(footprint, scan->is_plain, scan_stretch, &pass))
    note_gap(MPIDBG_GAP_UNSCANNED);
}
