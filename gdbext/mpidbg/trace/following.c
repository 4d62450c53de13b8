/* Follows the data of two runs over time, and tells a jump from growing rounding noise. */
#include "distance.h"

enum { POINTS = 128 };

/* The data of one place over time, by its behaviour. */
struct series {
  uint64_t count, strays; /* those that the other run had none for */
  uint64_t seen_at;
  uint64_t is_unlike;  /* the amounts have differed */
  uint64_t has_jumped; /* says the caller, after which it is only plotted */
  uint64_t stride;     /* one less than the events for each point */
  uint64_t has_agreed; /* on numbers other than zero */
  uint64_t is_residue; /* it was too near zero to be compared */
  uint64_t has_kept_order, is_reordered;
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

/* What the rank itself gave to a sum, which may be far larger than the sum. */
static double size_of_share(const struct cursor *cursor, unsigned index) {
  const struct role *call = &cursor->roles[cursor->call_shape], *role = role_of(cursor);
  const uint64_t *given = cursor->decoder.memories[cursor->call_shape].words;
  bool is_its_call = call->is_sum && role->is_sum && call->marks == role->marks &&
                     call->width == role->width &&
                     given[MPIDBG_WORD_AMOUNT] == words_of(cursor)[MPIDBG_WORD_AMOUNT];
  return is_its_call ? size_at(given, role->width, index) : 0;
}

/* A number's rounding goes by its shares, and by what it has lately been: a residual that has
 * fallen a long way is mostly noise. */
static double error_of_reals(const struct cursor *a, const struct cursor *b,
                             struct series *series) {
  const double fading = 0.9, sentinel = 1e15, near_zero = 1e-9, wholly = 0.01;
  unsigned width = role_of(a)->width;
  double worst = 0;
  for (unsigned i = 0; i < value_count(words_of(a), width); i++) {
    double own = larger(size_at(words_of(a), width, i), size_at(words_of(b), width, i));
    double size = larger(larger(own, series->scales[i] * fading),
                         larger(size_of_share(a, i), size_of_share(b, i)));
    series->scales[i] = size < sentinel ? size : 0;
    double error =
        relative_error(value_at(words_of(a), width, i), value_at(words_of(b), width, i), size);
    /* What is left of numbers that cancel on each rank differs wholly, from the start. */
    bool is_residue = size < near_zero && error > wholly && !(series->has_agreed >> i & 1);
    series->is_residue |= is_residue;
    bool agrees = own > 0 && error < wholly && !series->is_residue;
    series->has_agreed |= (uint64_t)agrees << i;
    worst = is_residue ? worst : larger(worst, error);
  }
  return worst;
}

/* Another decomposition may gather the same numbers in another order, but then it does so always.
 * Numbers whose weight lies in the middle may be all the same, and so show no order. */
static double error_between_sizes(const struct cursor *a, const struct cursor *b,
                                  struct series *series) {
  const uint64_t *x = words_of(a), *y = words_of(b);
  bool is_real = role_of(a)->content == MPIDBG_CONTENT_REALS;
  double error = is_real         ? error_of_reals(a, b, series)
                 : is_summary(x) ? x[MPIDBG_WORD_SUM] != y[MPIDBG_WORD_SUM]
                                 : !is_same(x, y);
  double shift = is_real ? shift_of(x, y) : is_summary(x) && !is_same(x, y);
  double middle = CENTRES / 4.0 * (1 - (double)role_of(a)->width / (double)x[MPIDBG_WORD_AMOUNT]);
  double centre = fabs((double)(x[MPIDBG_WORD_SPREAD] % CENTRES) - CENTRES / 2.0);
  series->is_reordered |= shift > 0 && !series->has_kept_order;
  series->has_kept_order |= is_summary(x) && !series->is_reordered &&
                            x[MPIDBG_WORD_SPREAD] >= CENTRES && fabs(centre - middle) > 3;
  return is_same(x, y) ? 0 : larger(error, series->has_kept_order ? shift : 0);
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
    double error = !is_alike         ? 1
                   : state->is_exact ? distance(role, words_of(a), words_of(b))
                                     : error_between_sizes(a, b, series);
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
