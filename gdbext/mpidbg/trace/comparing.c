/* Reads events, and walks through those of two runs side by side. */
#include "kernel.h"

#include <float.h>
#include <math.h>

enum { MOST_VALUES = MPIDBG_TRACE_PLAIN_BYTES / sizeof(float) };

void open_cursor(struct cursor *cursor, const uint8_t *file, size_t bytes,
                 struct shape_memory *memories, const struct role *roles, uint32_t shapes) {
  *cursor = (struct cursor){decoder_of(file, bytes, memories, shapes), roles, 0, 0, 0};
}

/* The next wanted ones from that position on. Returns how many there were. */
size_t read_events(struct cursor *cursor, uint64_t first, struct event *events, size_t room) {
  size_t count = 0;
  while (count < room && advance_to_wanted(cursor))
    if (cursor->position >= first)
      events[count++] = event_at(cursor);
  return count;
}

/* The wanted ones up to that position, of any peer if `peer` is negative. */
uint64_t count_events(struct cursor *cursor, uint64_t last, int64_t peer) {
  uint64_t count = 0;
  while (advance_to_wanted(cursor) && cursor->position <= last)
    count += peer < 0 || words_of(cursor)[MPIDBG_WORD_PEER] == (uint64_t)peer;
  return count;
}

static double from_bits(uint64_t bits) {
  double number = 0;
  memcpy(&number, &bits, sizeof number);
  return number;
}

static double value_at(const uint64_t *words, unsigned width, unsigned index) {
  float single = 0;
  if (width == sizeof(double))
    return from_bits(words[MPIDBG_WORD_CHECKSUM + index]);
  memcpy(&single, (const char *)&words[MPIDBG_WORD_CHECKSUM] + index * width, sizeof single);
  return single;
}

static double larger(double a, double b) { return a > b ? a : b; }

/* `*scale` is what the number has lately been, and so what its rounding goes by: a residual that
 * has fallen a long way is mostly noise. */
static double relative_error(double a, double b, double size, double *scale) {
  const double fading = 0.9, sentinel = 1e15, residue = 1e-12;
  if (scale) {
    size = larger(size, *scale * fading);
    *scale = size < sentinel ? size : 0;
  }
  if (a == b || (isnan(a) && isnan(b)))
    return 0;
  double error = fabs(a - b) / size;
  /* What is left of numbers that cancel differs wholly with the order of their sum. */
  if (scale && size < residue && error > 0.01)
    return 0;
  return error <= 2 ? error : 2;
}

static double distance_of_reals(const uint64_t *a, const uint64_t *b, unsigned width,
                                double *scales) {
  enum { CENTRES = 1 << MPIDBG_TRACE_CENTRE_BITS };
  double worst = 0;
  if (a[MPIDBG_WORD_AMOUNT] <= MPIDBG_TRACE_PLAIN_BYTES) {
    for (unsigned i = 0; i < a[MPIDBG_WORD_AMOUNT] / width; i++) {
      double x = value_at(a, width, i), y = value_at(b, width, i);
      worst =
          larger(worst, relative_error(x, y, larger(fabs(x), fabs(y)), scales ? &scales[i] : NULL));
    }
    return worst;
  }
  uint64_t spread = a[MPIDBG_WORD_SPREAD], other = b[MPIDBG_WORD_SPREAD];
  double size = from_bits((spread > other ? spread : other) / CENTRES << MPIDBG_TRACE_SCALE_SHIFT);
  worst = relative_error(from_bits(a[MPIDBG_WORD_SUM] << MPIDBG_TRACE_SUM_SHIFT),
                         from_bits(b[MPIDBG_WORD_SUM] << MPIDBG_TRACE_SUM_SHIFT), size, scales);
  /* Another decomposition may gather the same numbers in another order. */
  double shift = fabs((double)(spread % CENTRES) - (double)(other % CENTRES));
  return !scales && shift > 1 ? larger(worst, 2 * shift / CENTRES) : worst;
}

/* Relative, between data of the same amount. It is 0 only if they are the same, unless there are
 * `scales`, which only runs with different numbers of ranks have. */
static double distance(const struct role *role, const uint64_t *a, const uint64_t *b,
                       double *scales) {
  bool is_same =
      !memcmp(a + MPIDBG_WORD_CHECKSUM, b + MPIDBG_WORD_CHECKSUM, MPIDBG_TRACE_PLAIN_BYTES);
  bool is_summary = a[MPIDBG_WORD_AMOUNT] > MPIDBG_TRACE_PLAIN_BYTES;
  /* The sums of equal numbers may differ with the way in which they lay in memory. */
  is_same |= is_summary &&
             !memcmp(a + MPIDBG_WORD_CHECKSUM, b + MPIDBG_WORD_CHECKSUM, 2 * sizeof(uint64_t));
  if (role->content != MPIDBG_CONTENT_REALS)
    return !is_same && !(scales && is_summary && a[MPIDBG_WORD_SUM] == b[MPIDBG_WORD_SUM]);
  if (is_same && !scales)
    return 0;
  double error = distance_of_reals(a, b, role->width, scales);
  return is_same ? 0 : larger(error, scales ? 0 : DBL_MIN);
}

enum difference { NO_DIFFERENCE, ENDED, BEHAVIOUR, AMOUNT, CONTENTS };

struct parting {
  struct event a, b;
  struct event first_a, first_b; /* since which the calls have come from different places */
  double distance;
};

static bool have_data(const struct role *a, const struct role *b) {
  return a->marks & b->marks & MPIDBG_MARK_DATA;
}

static enum difference compare_events(const struct cursor *a, const struct cursor *b,
                                      double tolerance, double *error) {
  const struct role *role = role_of(a), *other = role_of(b);
  const uint64_t *x = words_of(a), *y = words_of(b);
  if (role->behaviour != other->behaviour || x[MPIDBG_WORD_PEER] != y[MPIDBG_WORD_PEER] ||
      (!(role->marks & MPIDBG_MARK_JOINS) && x[MPIDBG_WORD_TAG] != y[MPIDBG_WORD_TAG]))
    return BEHAVIOUR;
  if (role->is_ignored || other->is_ignored)
    return NO_DIFFERENCE;
  if (x[MPIDBG_WORD_AMOUNT] != y[MPIDBG_WORD_AMOUNT] ||
      (have_data(role, other) && (role->content != other->content || role->width != other->width)))
    return AMOUNT;
  *error = have_data(role, other) ? distance(role, x, y, NULL) : 0;
  return *error > tolerance ? CONTENTS : NO_DIFFERENCE;
}

/* Goes on to the next difference. */
enum difference compare(struct cursor *a, struct cursor *b, double tolerance,
                        struct parting *parting) {
  enum difference difference = NO_DIFFERENCE;
  parting->first_a.position = 0;
  while (!difference) {
    bool has_a = advance_to_wanted(a), has_b = advance_to_wanted(b);
    if (!has_a && !has_b)
      return NO_DIFFERENCE;
    difference = has_a && has_b ? compare_events(a, b, tolerance, &parting->distance) : ENDED;
    if (difference != ENDED && role_of(a)->place != role_of(b)->place) {
      if (!parting->first_a.position) {
        parting->first_a = event_at(a);
        parting->first_b = event_at(b);
      }
    } else if (!difference) {
      parting->first_a.position = 0;
    }
  }
  parting->a = event_at(a);
  parting->b = event_at(b);
  return difference;
}

enum { POINTS = 128 };

/* The data of one place over time, by its behaviour. */
struct series {
  uint64_t count, strays; /* those that the other run had none for */
  uint64_t seen_at;
  uint64_t is_unlike;  /* the amounts have differed */
  uint64_t has_jumped; /* says the caller, after which it is only plotted */
  uint64_t stride;     /* one less than the events for each point */
  double error, growth;
  double scales[MOST_VALUES];
  double points[POINTS]; /* the largest errors */
};

struct following {
  double tolerances[2]; /* of floats and of doubles */
  uint64_t is_exact;    /* the runs have the same ranks, so errors are only plotted */
  uint64_t clock;
  double noise;                  /* the largest error that was no jump, in tolerances */
  struct event a, b;             /* of the latest jump */
  struct event noisy_a, noisy_b; /* where the noise first went beyond its tolerance */
  uint64_t noisy_iteration;
};

static void plot(struct series *series, double error) {
  if (series->count / (series->stride + 1) == POINTS) {
    for (int i = 0; i < POINTS; i++)
      series->points[i] =
          i < POINTS / 2 ? larger(series->points[2 * i], series->points[2 * i + 1]) : 0;
    series->stride = 2 * series->stride + 1;
  }
  double *point = &series->points[series->count++ / (series->stride + 1)];
  *point = larger(*point, error);
}

/* Noise may grow quickly, but then it has done so before. Once it matters, counts follow it. */
static bool is_jump(const struct following *state, const struct series *series,
                    const struct role *role, double excess) {
  const double leap = 1000;
  if (role->content != MPIDBG_CONTENT_REALS)
    return excess > 1 && state->noise <= 1;
  return excess > 1 && excess > state->noise * larger(leap, series->growth * series->growth);
}

/* A loop may take more turns in one run, whose next event is then the one that was seen last. */
static bool align(struct cursor *a, struct cursor *b, struct series *all) {
  if (!advance_to_wanted(a) || !advance_to_wanted(b))
    return false;
  while (role_of(a)->behaviour != role_of(b)->behaviour) {
    struct cursor *ahead =
        all[role_of(a)->behaviour].seen_at >= all[role_of(b)->behaviour].seen_at ? a : b;
    all[role_of(ahead)->behaviour].strays++;
    if (!advance_to_wanted(ahead))
      return false;
  }
  return true;
}

/* Goes on to the next jump, and returns its series, or 0 at the end. */
uint32_t follow(struct cursor *a, struct cursor *b, struct series *all, struct following *state) {
  while (align(a, b, all)) {
    const struct role *role = role_of(a);
    struct series *series = &all[role->behaviour];
    series->seen_at = ++state->clock;
    bool is_alike = words_of(a)[MPIDBG_WORD_AMOUNT] == words_of(b)[MPIDBG_WORD_AMOUNT];
    series->is_unlike |= !is_alike;
    if (role->is_ignored || !(is_alike || state->is_exact))
      continue;
    double error =
        is_alike ? distance(role, words_of(a), words_of(b), state->is_exact ? NULL : series->scales)
                 : 1;
    double excess = error / state->tolerances[role->width == sizeof(double)];
    bool jumps = !state->is_exact && !series->has_jumped && is_jump(state, series, role, excess);
    plot(series, error);
    series->growth = series->error > 0 ? error / series->error : 0;
    series->error = error;
    if (jumps) {
      state->a = event_at(a);
      state->b = event_at(b);
      return role->behaviour;
    }
    if (role->content != MPIDBG_CONTENT_REALS || series->has_jumped)
      continue;
    if (excess > 1 && state->noise <= 1) {
      state->noisy_a = event_at(a);
      state->noisy_b = event_at(b);
      state->noisy_iteration = series->count;
    }
    state->noise = larger(state->noise, excess);
  }
  return 0;
}
