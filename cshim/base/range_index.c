#include "base/range_index.h"

#include "base/memory.h"
#include "base/state_file.h"

enum { FIRST_TABLE = 7, SMALLEST_CELL_BITS = 4, SEARCHED_FOR_TWIN = 8, UNLINKED = SPANS_ASIDE + 1 };
enum { STEPS_FOR_RANGE = 4, STEPS_WITHOUT_LOCK = 512 }; /* a bucket takes one */

/* For what spans_may_meet() reads while another thread writes. */
#define RACY(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

static unsigned cell_bits(unsigned size_class) { return SMALLEST_CELL_BITS + 2 * size_class; }

static unsigned class_of(int64_t bytes) {
  uint64_t last = (uint64_t)(bytes - 1) | ((1U << SMALLEST_CELL_BITS) - 1);
  return (64 - __builtin_clzll(last) - SMALLEST_CELL_BITS + 1) / 2;
}

/* Neighbouring cells get neighbouring buckets, which the cache likes. */
static uint32_t hash_of(unsigned size_class, int64_t cell) {
  uint64_t scatter = ((uint64_t)cell >> 4 ^ (uint64_t)size_class << 56) * 0x9e3779b97f4a7c15U;
  return (scatter >> 36) + cell;
}

static uint32_t *home_of(const struct spans *spans, const struct span *span) {
  return &spans->buckets[span->hash & spans->mask];
}

/* Without memory it keeps the buckets that it has: slower, but still right. */
static void choose_table(struct spans *spans, uint32_t ranges) {
  unsigned order = MAX(FIRST_TABLE, 32 - __builtin_clz(ranges | 1));
  if (!spans->tables[order] && !(spans->tables[order] = memory_allocate(sizeof(uint32_t) << order)))
    return;
  spans->buckets = spans->tables[order];
  __atomic_store_n(&spans->mask, (1U << order) - 1, __ATOMIC_RELEASE);
}

bool spans_init(struct spans *spans, void *nodes, size_t node_bytes) {
  *spans = (struct spans){.low = INT64_MAX, .nodes = nodes, .node_bytes = node_bytes};
  for (size_t i = 0; i < COUNT_OF(spans->by_class); i++)
    spans->by_class[i].low = INT64_MAX;
  choose_table(spans, 0);
  return spans->buckets;
}

static void join_class(struct span_class *members, int64_t low, int64_t high) {
  members->low = MIN(members->low, low);
  members->high = MAX(members->high, high);
  members->filed++;
}

static void leave_class(struct spans *spans, unsigned size_class) {
  struct span_class *members = &spans->by_class[size_class];
  if (--members->filed)
    return;
  members->low = INT64_MAX;
  members->high = 0;
  spans->classes &= ~(1U << size_class);
  if (!spans->filed) {
    spans->low = INT64_MAX;
    spans->high = 0;
  }
}

static void push(struct spans *spans, uint32_t *bucket, struct span *span, uint32_t number) {
  uint32_t first = *bucket;
  span->previous = 0;
  span->next = first;
  if (first)
    span_at(spans, first)->previous = number;
  *bucket = number;
}

static void push_aside(struct spans *spans, uint32_t number) {
  struct span *span = span_at(spans, number);
  leave_class(spans, span->size_class);
  join_class(&spans->by_class[span->size_class = SPANS_ASIDE], span->low, span->high);
  span->next = spans->aside ? spans->aside : number;
  span->previous = spans->aside ? span_at(spans, spans->aside)->previous : number;
  span_at(spans, span->next)->previous = span_at(spans, span->previous)->next = number;
  spans->aside = span->next;
}

static RARE void rebuild(struct spans *spans, span_visitor *sets_aside, void *context) {
  uint32_t kept = 0;
  for (size_t i = 0; i <= spans->mask; i++)
    for (uint32_t number; (number = spans->buckets[i]);) {
      spans->buckets[i] = span_at(spans, number)->next;
      if (sets_aside && sets_aside(number, context)) {
        push_aside(spans, number);
      } else {
        span_at(spans, number)->next = kept;
        kept = number;
      }
    }
  choose_table(spans, spans->filed - spans->by_class[SPANS_ASIDE].filed);
  for (uint32_t number; (number = kept);) {
    struct span *span = span_at(spans, number);
    kept = span->next;
    push(spans, home_of(spans, span), span, number);
  }
}

void spans_set_aside(struct spans *spans, span_visitor *visit, void *context) {
  record_begin(&spans->sequence);
  rebuild(spans, visit, context);
  record_end(&spans->sequence);
}

void spans_add(struct spans *spans, uint32_t number, int64_t low, int64_t high, uint64_t shape) {
  struct span *span = span_at(spans, number);
  unsigned size_class = class_of(high - low);
  uint32_t hash = hash_of(size_class, low >> cell_bits(size_class));
  span->low = low;
  span->high = high;
  span->shape = shape;
  uint32_t *bucket = &spans->buckets[hash & spans->mask];
  unsigned searched = 0;
  for (uint32_t other = *bucket; other && searched++ < SEARCHED_FOR_TWIN;) {
    struct span *twin = span_at(spans, other);
    if (twin->low == low && twin->high == high && twin->shape == shape) {
      span->size_class = UNLINKED;
      span->next_twin = other;
      span->previous_twin = twin->previous_twin;
      span_at(spans, twin->previous_twin)->next_twin = number;
      twin->previous_twin = number;
      return;
    }
    other = twin->next;
  }
  span->next_twin = span->previous_twin = number;
  span->hash = hash;
  span->size_class = size_class;
  record_begin(&spans->sequence);
  push(spans, bucket, span, number);
  spans->low = MIN(spans->low, low);
  spans->high = MAX(spans->high, high);
  join_class(&spans->by_class[size_class], low, high);
  spans->classes |= 1U << size_class;
  if (UNLIKELY(++spans->filed > spans->mask) &&
      spans->filed - spans->by_class[SPANS_ASIDE].filed == spans->mask + 1)
    rebuild(spans, NULL, NULL);
  record_end(&spans->sequence);
}

/* Makes its neighbours point at others. */
static void bypass(struct spans *spans, const struct span *span, uint32_t next, uint32_t previous) {
  *(span->previous ? &span_at(spans, span->previous)->next : home_of(spans, span)) = next;
  if (span->next)
    span_at(spans, span->next)->previous = previous;
}

static __attribute__((noinline)) void leave_twins(struct spans *spans, struct span *span,
                                                  uint32_t number) {
  uint32_t heir = span->next_twin;
  struct span *twin = span_at(spans, heir);
  twin->previous_twin = span->previous_twin;
  span_at(spans, span->previous_twin)->next_twin = heir;
  if (span->size_class == UNLINKED)
    return;
  record_begin(&spans->sequence);
  twin->next = span->next == number ? heir : span->next;
  twin->previous = span->previous == number ? heir : span->previous;
  twin->hash = span->hash;
  twin->size_class = span->size_class;
  bypass(spans, span, heir, heir);
  if (spans->aside == number)
    spans->aside = heir;
  record_end(&spans->sequence);
}

bool spans_remove(struct spans *spans, uint32_t number) {
  struct span *span = span_at(spans, number);
  if (span->next_twin != number) {
    leave_twins(spans, span, number);
    return false;
  }
  unsigned size_class = span->size_class;
  record_begin(&spans->sequence);
  bypass(spans, span, span->next, span->previous);
  spans->filed--;
  leave_class(spans, size_class);
  record_end(&spans->sequence);
  if (LIKELY(size_class != SPANS_ASIDE))
    return false;
  if (spans->aside == number)
    spans->aside = span->next == number ? 0 : span->next;
  return true;
}

struct search {
  int64_t low, high;
  span_visitor *visit;
  void *context;
  const uint32_t *buckets;
  uint32_t mask;
  bool locked; /* if not, any range will do, and the links may lead anywhere */
  int64_t steps;
};

static inline bool has_given_up(const struct search *search) {
  return !search->locked && search->steps > STEPS_WITHOUT_LOCK;
}

static inline uint32_t search_bucket(const struct spans *spans, uint32_t hash,
                                     struct search *search) {
  for (uint32_t number = RACY(search->buckets[hash & search->mask]); number;) {
    const struct span *span = span_at(spans, number);
    search->steps += STEPS_FOR_RANGE;
    if (has_given_up(search) || (RACY(span->low) < search->high && search->low < RACY(span->high) &&
                                 (!search->locked || search->visit(number, search->context))))
      return number;
    number = RACY(span->next);
  }
  return 0;
}

static inline __attribute__((always_inline)) uint32_t search_classes(const struct spans *spans,
                                                                     struct search *search) {
  uint32_t found = 0;
  for (uint32_t classes = RACY(spans->classes); classes; classes &= classes - 1) {
    unsigned size_class = __builtin_ctz(classes);
    const struct span_class *members = &spans->by_class[size_class];
    int64_t low = RACY(members->low);
    int64_t high = MIN(search->high, RACY(members->high));
    if (MAX(search->low, low) >= high)
      continue;
    unsigned bits = cell_bits(size_class);
    int64_t first = MAX((search->low >> bits) - 1, low >> bits);
    int64_t last = (high - 1) >> bits;
    if (UNLIKELY(last - first > search->mask)) {
      for (uint32_t i = 0; !found && i <= search->mask && !has_given_up(search); i++) {
        search->steps++;
        found = search_bucket(spans, i, search);
      }
      return found;
    }
    for (int64_t cell = first; cell <= last && !has_given_up(search); cell++) {
      search->steps++;
      if ((found = search_bucket(spans, hash_of(size_class, cell), search)))
        return found;
    }
  }
  return 0;
}

__attribute__((noinline)) uint32_t spans_search(const struct spans *spans, int64_t low,
                                                int64_t high, span_visitor *visit, void *context,
                                                int64_t *steps) {
  struct search search = {low, high, visit, context, spans->buckets, spans->mask, true, 0};
  uint32_t found = search_classes(spans, &search);
  *steps += search.steps;
  return found;
}

bool spans_may_meet(const struct spans *spans, int64_t low, int64_t high) {
  uint32_t sequence = __atomic_load_n(&spans->sequence, __ATOMIC_ACQUIRE);
  uint32_t mask = __atomic_load_n(&spans->mask, __ATOMIC_ACQUIRE);
  struct search search = {low, high, .buckets = spans->tables[__builtin_ctz(mask + 1)],
                          .mask = mask};
  const struct span_class *aside = &spans->by_class[SPANS_ASIDE];
  if (sequence & 1 || (RACY(aside->filed) && low < RACY(aside->high) && RACY(aside->low) < high) ||
      (mask && search_classes(spans, &search)) || has_given_up(&search))
    return true;
  atomic_thread_fence(memory_order_acquire);
  return RACY(spans->sequence) != sequence;
}
