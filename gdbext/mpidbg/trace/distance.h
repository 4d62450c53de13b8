/* How far apart the data of two events is, given that their amounts are equal. */
#include "kernel.h"

#include <float.h>
#include <math.h>

enum { MOST_VALUES = MPIDBG_TRACE_PLAIN_BYTES / sizeof(float) };
enum { CENTRES = 1 << MPIDBG_TRACE_CENTRE_BITS };

static inline double larger(double a, double b) { return a > b ? a : b; }

static inline double from_bits(uint64_t bits) {
  double number = 0;
  memcpy(&number, &bits, sizeof number);
  return number;
}

static inline bool is_summary(const uint64_t *words) {
  return words[MPIDBG_WORD_AMOUNT] > MPIDBG_TRACE_PLAIN_BYTES;
}

/* The sums of equal numbers may differ with the way in which they lay in memory. */
static inline bool is_same(const uint64_t *a, const uint64_t *b) {
  return !memcmp(a + MPIDBG_WORD_CHECKSUM, b + MPIDBG_WORD_CHECKSUM,
                 is_summary(a) ? 2 * sizeof *a : MPIDBG_TRACE_PLAIN_BYTES);
}

/* A summary has one value, its sum. */
static inline unsigned value_count(const uint64_t *words, unsigned width) {
  return is_summary(words) ? 1 : words[MPIDBG_WORD_AMOUNT] / width;
}

static inline double value_at(const uint64_t *words, unsigned width, unsigned index) {
  float single = 0;
  if (is_summary(words))
    return from_bits(words[MPIDBG_WORD_SUM] << MPIDBG_TRACE_SUM_SHIFT);
  if (width == sizeof(double))
    return from_bits(words[MPIDBG_WORD_CHECKSUM + index]);
  memcpy(&single, (const char *)&words[MPIDBG_WORD_CHECKSUM] + index * width, sizeof single);
  return single;
}

static inline double size_at(const uint64_t *words, unsigned width, unsigned index) {
  return is_summary(words)
             ? from_bits(words[MPIDBG_WORD_SPREAD] / CENTRES << MPIDBG_TRACE_SCALE_SHIFT)
             : fabs(value_at(words, width, index));
}

static inline double relative_error(double a, double b, double size) {
  double error = a == b || (isnan(a) && isnan(b)) ? 0 : fabs(a - b) / size;
  return error <= 2 ? error : 2;
}

/* By which the weight of two summaries lies at different places; 0 if that may be rounding. */
static inline double shift_of(const uint64_t *a, const uint64_t *b) {
  double shift =
      fabs((double)(a[MPIDBG_WORD_SPREAD] % CENTRES) - (double)(b[MPIDBG_WORD_SPREAD] % CENTRES));
  return is_summary(a) && shift > 1 ? 2 * shift / CENTRES : 0;
}

/* Relative, and 0 only if they are the same. */
static inline double distance(const struct role *role, const uint64_t *a, const uint64_t *b) {
  if (is_same(a, b) || role->content != MPIDBG_CONTENT_REALS)
    return !is_same(a, b);
  double worst = larger(shift_of(a, b), DBL_MIN);
  for (unsigned i = 0, width = role->width; i < value_count(a, width); i++)
    worst = larger(worst, relative_error(value_at(a, width, i), value_at(b, width, i),
                                         larger(size_at(a, width, i), size_at(b, width, i))));
  return worst;
}
