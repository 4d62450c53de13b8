#include "record/active_buffers.h"

#include "heap/inflight_filter.h"
#include "mpi/events.h"
#include "record/byte_counts.h"

/* In the steps of types/footprint.h. */
enum { STEPS_FOR_PAIR = 12, PASSES = 3 /* to search, add and subtract */ };
enum { MOST_CREDIT = 1 << 27, EARNED = 1024, ASKERS = 251 };
/* A buffer's `claimed` is its place in `unfiled`, or FILED. */
enum { MOST_UNFILED = 4095, FILED };

#define NOWHERE                                                                                    \
  { INT64_MAX, 0 }

struct range_index claims[2];

static bool claiming;
static uint32_t strangers; /* claims in no area that is apart */
static uint32_t unfiled_count;
/* By role, around the strangers that are not filed. Any thread may read them. */
static struct range unfiled_bounds[2] = {NOWHERE, NOWHERE};
/* From 1, in the order of their posts. Some of them may have ended since. */
static struct buffer_private *unfiled[MOST_UNFILED + 1];
static uint32_t last_unfiled;

static struct crowd {
  struct byte_counts counts; /* of those set aside */
  int64_t wasted;            /* and not yet spent on counting */
  int64_t due;
} crowds[2];

struct counting {
  struct crowd *crowd;
  int64_t allowance;
};

void claims_init(void) {
  claiming = level >= MPIDBG_LEVEL_CHECK;
  char *nodes = (char *)buffer_pool.privates + offsetof(struct buffer_private, span);
  for (size_t role = 0; claiming && role < COUNT_OF(claims); role++)
    claiming = range_index_init(&claims[role], nodes, sizeof(struct buffer_private));
}

static bool count_if_affordable(uint32_t buffer, void *context) {
  struct counting *counting = context;
  struct footprint footprint;
  if (!buffer_footprint(buffer, &footprint))
    return false;
  int64_t cost = PASSES * byte_counts_cost(&footprint, counting->allowance);
  if (cost > counting->allowance)
    return false;
  counting->crowd->wasted -= cost;
  byte_counts_add(&counting->crowd->counts, &footprint, buffer_private(buffer)->span.high);
  return true;
}

static RARE void thin_out(struct range_index *spans, struct crowd *crowd) {
  uint32_t indexed = spans->filed - spans->by_class[SPANS_ASIDE].filed;
  /* One search through a large table of few ranges would otherwise pay for counting them all. */
  crowd->wasted -= MIN(crowd->wasted, spans->mask);
  struct counting counting = {crowd, crowd->wasted / MAX(indexed, 1)};
  range_index_set_aside(spans, count_if_affordable, &counting);
  /* What cheap ones leave over is not saved up for the next crowd. */
  if (spans->filed == spans->by_class[SPANS_ASIDE].filed)
    crowd->wasted = 0;
  crowd->due = 2 * crowd->wasted + spans->mask;
}

static RARE void claims_uncount(uint32_t buffer) {
  const struct buffer_private *own = buffer_private(buffer);
  struct byte_counts *counts = &crowds[own->argument.role].counts;
  struct footprint footprint;
  if (!claims[own->argument.role].aside)
    byte_counts_clear(counts);
  else if (buffer_footprint(buffer, &footprint))
    byte_counts_subtract(counts, &footprint, own->span.high);
}

static void file(struct buffer_private *own) {
  const struct buffer_argument *argument = &own->argument;
  uint64_t shape =
      argument->is_dense ? 0 : (uint64_t)argument->count << MPIDBG_INDEX_BITS | argument->datatype;
  /* What lies beyond its block belongs to others, who are not to blame. */
  int64_t high = argument->limit ? argument->limit : argument->bounds.high;
  own->claimed = FILED;
  if (LIKELY(claiming))
    range_index_add(&claims[argument->role], own->index, argument->bounds.low, high, shape);
}

static __attribute__((noinline, flatten)) void unfile(struct buffer_private *own) {
  if (LIKELY(claiming) && UNLIKELY(range_index_remove(&claims[own->argument.role], own->index)))
    claims_uncount(own->index);
}

static void forget_unfiled(void) {
  last_unfiled = unfiled_count = 0;
  atomic_thread_fence(memory_order_release);
  unfiled_bounds[MPIDBG_ROLE_SEND] = unfiled_bounds[MPIDBG_ROLE_RECV] = (struct range)NOWHERE;
}

static __attribute__((noinline, flatten)) void file_all(void) {
  for (uint32_t place = 1; place <= last_unfiled; place++)
    if (unfiled[place]->claimed == place)
      file(unfiled[place]);
  forget_unfiled();
}

static inline bool unfiled_may_meet(enum mpidbg_role role, struct range range) {
  return range.low < __atomic_load_n(&unfiled_bounds[role].high, __ATOMIC_RELAXED) &&
         __atomic_load_n(&unfiled_bounds[role].low, __ATOMIC_RELAXED) < range.high;
}

static inline bool filed_may_meet(enum mpidbg_role role, struct range range) {
  return range_index_surround(&claims[role], range.low, range.high) &&
         range_index_may_meet(&claims[role], range.low, range.high);
}

/* Whether the test says yes for a role that clashes with this one. */
static inline bool any_rival(bool (*test)(enum mpidbg_role, struct range), enum mpidbg_role role,
                             struct range range) {
  return test(MPIDBG_ROLE_RECV, range) ||
         (role == MPIDBG_ROLE_RECV && test(MPIDBG_ROLE_SEND, range));
}

void claims_file_near(enum mpidbg_role role, struct range range) {
  if (unfiled_count && (any_rival(unfiled_may_meet, role, range) || areas_may_meet(range)))
    file_all();
}

static __attribute__((noinline, flatten)) bool
index_leaves_alone(const struct clearance *clearance) {
  if (!area_is_apart(clearance->area))
    claims_file_near(clearance->role, clearance->bounds);
  else if (any_rival(unfiled_may_meet, clearance->role, clearance->bounds))
    file_all();
  return !any_rival(filed_may_meet, clearance->role, clearance->bounds);
}

bool claims_leave_alone(const struct clearance *clearance) {
  if (UNLIKELY(!area_is_apart(clearance->area)))
    return index_leaves_alone(clearance);
  return !area_is_busy(clearance->area, clearance->role) &&
         (LIKELY(!strangers) || index_leaves_alone(clearance));
}

bool claims_may_meet(struct range range) {
  if (areas_may_meet(range) || any_rival(unfiled_may_meet, MPIDBG_ROLE_RECV, range))
    return true;
  atomic_thread_fence(memory_order_acquire);
  return range_index_may_meet(&claims[MPIDBG_ROLE_SEND], range.low, range.high) ||
         range_index_may_meet(&claims[MPIDBG_ROLE_RECV], range.low, range.high);
}

void buffer_claim(struct buffer_private *buffer) {
  const struct buffer_argument *argument = &buffer->argument;
  if (UNLIKELY(buffer->claimed))
    return;
  inflight_counts[argument->inflight_slot]++;
  uint32_t *count = &strangers;
  if (LIKELY(area_is_apart(buffer->clearance.area))) {
    count = &buffer->clearance.area->in_flight[argument->role];
  } else {
    struct range *bounds = &unfiled_bounds[argument->role];
    __atomic_store_n(&bounds->low, MIN(bounds->low, argument->bounds.low), __ATOMIC_RELAXED);
    __atomic_store_n(&bounds->high, MAX(bounds->high, argument->bounds.high), __ATOMIC_RELAXED);
  }
  ++*(buffer->counted_in = count);
  unfiled[buffer->claimed = ++last_unfiled] = buffer;
  unfiled_count++;
  if (UNLIKELY(last_unfiled == MOST_UNFILED))
    file_all();
}

void buffer_unclaim(struct buffer_private *buffer) {
  on_buffer_released(buffer);
  uint32_t claimed = buffer->claimed;
  if (UNLIKELY(!claimed))
    return;
  buffer->claimed = 0;
  inflight_counts[buffer->argument.inflight_slot]--;
  --*buffer->counted_in;
  if (UNLIKELY(claimed == FILED))
    unfile(buffer);
  else if (UNLIKELY(!--unfiled_count))
    forget_unfiled();
}

static __attribute__((noinline)) void claim_anew(struct buffer_private *buffer) {
  buffer_unclaim(buffer);
  buffer_claim(buffer);
}

void buffer_claim_up_to(struct buffer_private *buffer, int64_t high) {
  struct range *bounds = &unfiled_bounds[buffer->argument.role];
  buffer->argument.bounds.high = high;
  if (UNLIKELY(buffer->claimed == FILED))
    claim_anew(buffer);
  else
    __atomic_store_n(&bounds->high, MAX(bounds->high, high), __ATOMIC_RELAXED);
}

void buffers_unclaim(struct buffer_private *first) {
  for (struct buffer_private *buffer = first; buffer; buffer = buffer->next)
    buffer_unclaim(buffer);
}

/* Goes both ways round the ring from the latest find, since a fault in a loop moves on in order. */
struct round {
  struct range_index *spans;
  const struct footprint *footprint;
  span_visitor *visit;
  void *context;
  uint32_t ends[2];
  uint32_t left;
};

static uint32_t go_round(struct round *round, int64_t *budget) {
  for (; round->left; round->left--) {
    uint32_t *end = &round->ends[round->left % 2];
    uint32_t buffer = *end;
    const struct buffer_private *own = buffer_private(buffer);
    bool meets = own->span.low < round->footprint->high && round->footprint->low < own->span.high;
    int64_t steps = STEPS_FOR_PAIR + (meets ? datatype_at(own->argument.datatype)->run_count : 0);
    if (steps > *budget)
      return 0;
    int64_t before = footprint_steps;
    if (meets && round->visit(buffer, round->context))
      return round->spans->aside = buffer;
    *budget -= MAX(steps, footprint_steps - before);
    *end = round->left % 2 ? own->span.next : own->span.previous;
  }
  return 0;
}

/* The counts say that there is a fault, but not whose. A loop can commit one a million times, and
 * so only the first from each place is sure to be traced. */
static uint32_t trace(struct round *round, uint64_t asker) {
  static uint64_t answered[ASKERS];
  static int64_t credit = MOST_CREDIT;
  bool is_first = answered[asker % ASKERS] != asker + 1;
  answered[asker % ASKERS] = asker + 1;
  credit = MIN(credit + EARNED, MOST_CREDIT);
  uint32_t found = go_round(round, is_first ? &(int64_t){INT64_MAX} : &credit);
  credit = MAX(credit, 0);
  if (!found && round->left)
    note_gap(MPIDBG_GAP_UNTRACED);
  return found;
}

static uint32_t find_aside(enum mpidbg_role role, const struct footprint *footprint, uint64_t asker,
                           span_visitor *visit, void *context) {
  struct range_index *spans = &claims[role];
  struct byte_counts *counts = &crowds[role].counts;
  const struct span_class *aside = &spans->by_class[SPANS_ASIDE];
  if (footprint->high <= aside->low || aside->high <= footprint->low)
    return 0;
  struct round round = {spans, footprint, visit, context, .left = aside->filed};
  const struct span *latest = span_at(spans, spans->aside);
  round.ends[aside->filed % 2] = spans->aside;
  round.ends[1 - aside->filed % 2] = aside->filed % 2 ? latest->previous : latest->next;
  int64_t budget = counts->incomplete ? INT64_MAX : byte_counts_cost(footprint, INT32_MAX) / 2;
  uint32_t found = go_round(&round, &budget);
  if (found || !round.left || !byte_counts_find(counts, footprint))
    return found;
  return trace(&round, asker);
}

__attribute__((noinline)) uint32_t claims_find_in_crowd(enum mpidbg_role role,
                                                        const struct footprint *footprint,
                                                        uint64_t asker, span_visitor *visit,
                                                        void *context, uint32_t found) {
  struct range_index *spans = &claims[role];
  int64_t steps = footprint_steps;
  if (!found && spans->aside)
    found = find_aside(role, footprint, asker, visit, context);
  if (steps > FREE_STEPS && (crowds[role].wasted += steps) > crowds[role].due)
    thin_out(spans, &crowds[role]);
  return found;
}
