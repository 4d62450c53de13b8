#include "base/range_index.h"

#include "base/memory.h"
#include "base/state_file.h"

enum { FIRST_TABLE = 7, SMALLEST_CELL_BITS = 4, SEARCHED_FOR_TWIN = 8, UNLINKED = SPANS_ASIDE + 1 };
enum { STEPS_FOR_RANGE = 4, STEPS_WITHOUT_LOCK = 512 }; /* a bucket takes one */

/* For what range_index_may_meet() reads while another thread writes. */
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

static uint32_t *home_of(const struct range_index *index, const struct span *span) {
  return &index->buckets[span->hash & index->mask];
}

/* Without memory it keeps the buckets that it has: slower, but still right. */
static void choose_table(struct range_index *index, uint32_t ranges) {
  unsigned order = MAX(FIRST_TABLE, 32 - __builtin_clz(ranges | 1));
  if (!index->tables[order] && !(index->tables[order] = memory_allocate(sizeof(uint32_t) << order)))
    return;
  index->buckets = index->tables[order];
  __atomic_store_n(&index->mask, (1U << order) - 1, __ATOMIC_RELEASE);
}

bool range_index_init(struct range_index *index, void *nodes, size_t node_bytes) {
  *index = (struct range_index){.low = INT64_MAX, .nodes = nodes, .node_bytes = node_bytes};
  for (size_t i = 0; i < COUNT_OF(index->by_class); i++)
    index->by_class[i].low = INT64_MAX;
  choose_table(index, 0);
  return index->buckets;
}

static void join_class(struct span_class *members, int64_t low, int64_t high) {
  members->low = MIN(members->low, low);
  members->high = MAX(members->high, high);
  members->filed++;
}

static void leave_class(struct range_index *index, unsigned size_class) {
  struct span_class *members = &index->by_class[size_class];
  if (--members->filed)
    return;
  members->low = INT64_MAX;
  members->high = 0;
  index->classes &= ~(1U << size_class);
  if (!index->filed) {
    index->low = INT64_MAX;
    index->high = 0;
  }
}

static void push(struct range_index *index, uint32_t *bucket, struct span *span, uint32_t number) {
  uint32_t first = *bucket;
  span->previous = 0;
  span->next = first;
  if (first)
    span_at(index, first)->previous = number;
  *bucket = number;
}

static void push_aside(struct range_index *index, uint32_t number) {
  struct span *span = span_at(index, number);
  leave_class(index, span->size_class);
  join_class(&index->by_class[span->size_class = SPANS_ASIDE], span->low, span->high);
  span->next = index->aside ? index->aside : number;
  span->previous = index->aside ? span_at(index, index->aside)->previous : number;
  span_at(index, span->next)->previous = span_at(index, span->previous)->next = number;
  index->aside = span->next;
}

static RARE void rebuild(struct range_index *index, span_visitor *sets_aside, void *context) {
  uint32_t kept = 0;
  for (size_t i = 0; i <= index->mask; i++)
    for (uint32_t number; (number = index->buckets[i]);) {
      index->buckets[i] = span_at(index, number)->next;
      if (sets_aside && sets_aside(number, context)) {
        push_aside(index, number);
      } else {
        span_at(index, number)->next = kept;
        kept = number;
      }
    }
  choose_table(index, index->filed - index->by_class[SPANS_ASIDE].filed);
  for (uint32_t number; (number = kept);) {
    struct span *span = span_at(index, number);
    kept = span->next;
    push(index, home_of(index, span), span, number);
  }
}

void range_index_set_aside(struct range_index *index, span_visitor *visit, void *context) {
  record_begin(&index->sequence);
  rebuild(index, visit, context);
  record_end(&index->sequence);
}

void range_index_add(struct range_index *index, uint32_t number, int64_t low, int64_t high,
                     uint64_t shape) {
  struct span *span = span_at(index, number);
  unsigned size_class = class_of(high - low);
  uint32_t hash = hash_of(size_class, low >> cell_bits(size_class));
  span->low = low;
  span->high = high;
  span->shape = shape;
  uint32_t *bucket = &index->buckets[hash & index->mask];
  unsigned searched = 0;
  for (uint32_t other = *bucket; other && searched++ < SEARCHED_FOR_TWIN;) {
    struct span *twin = span_at(index, other);
    if (twin->low == low && twin->high == high && twin->shape == shape) {
      span->size_class = UNLINKED;
      span->next_twin = other;
      span->previous_twin = twin->previous_twin;
      span_at(index, twin->previous_twin)->next_twin = number;
      twin->previous_twin = number;
      return;
    }
    other = twin->next;
  }
  span->next_twin = span->previous_twin = number;
  span->hash = hash;
  span->size_class = size_class;
  record_begin(&index->sequence);
  push(index, bucket, span, number);
  index->low = MIN(index->low, low);
  index->high = MAX(index->high, high);
  join_class(&index->by_class[size_class], low, high);
  index->classes |= 1U << size_class;
  if (UNLIKELY(++index->filed > index->mask) &&
      index->filed - index->by_class[SPANS_ASIDE].filed == index->mask + 1)
    rebuild(index, NULL, NULL);
  record_end(&index->sequence);
}

/* Makes its neighbours point at others. */
static void bypass(struct range_index *index, const struct span *span, uint32_t next,
                   uint32_t previous) {
  *(span->previous ? &span_at(index, span->previous)->next : home_of(index, span)) = next;
  if (span->next)
    span_at(index, span->next)->previous = previous;
}

static __attribute__((noinline)) void leave_twins(struct range_index *index, struct span *span,
                                                  uint32_t number) {
  uint32_t heir = span->next_twin;
  struct span *twin = span_at(index, heir);
  twin->previous_twin = span->previous_twin;
  span_at(index, span->previous_twin)->next_twin = heir;
  if (span->size_class == UNLINKED)
    return;
  record_begin(&index->sequence);
  twin->next = span->next == number ? heir : span->next;
  twin->previous = span->previous == number ? heir : span->previous;
  twin->hash = span->hash;
  twin->size_class = span->size_class;
  bypass(index, span, heir, heir);
  if (index->aside == number)
    index->aside = heir;
  record_end(&index->sequence);
}

bool range_index_remove(struct range_index *index, uint32_t number) {
  struct span *span = span_at(index, number);
  if (span->next_twin != number) {
    leave_twins(index, span, number);
    return false;
  }
  unsigned size_class = span->size_class;
  record_begin(&index->sequence);
  bypass(index, span, span->next, span->previous);
  index->filed--;
  leave_class(index, size_class);
  record_end(&index->sequence);
  if (LIKELY(size_class != SPANS_ASIDE))
    return false;
  if (index->aside == number)
    index->aside = span->next == number ? 0 : span->next;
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

static inline uint32_t search_bucket(const struct range_index *index, uint32_t hash,
                                     struct search *search) {
  for (uint32_t number = RACY(search->buckets[hash & search->mask]); number;) {
    const struct span *span = span_at(index, number);
    search->steps += STEPS_FOR_RANGE;
    if (has_given_up(search) || (RACY(span->low) < search->high && search->low < RACY(span->high) &&
                                 (!search->locked || search->visit(number, search->context))))
      return number;
    number = RACY(span->next);
  }
  return 0;
}

static inline __attribute__((always_inline)) uint32_t
search_classes(const struct range_index *index, struct search *search) {
  uint32_t found = 0;
  for (uint32_t classes = RACY(index->classes); classes; classes &= classes - 1) {
    unsigned size_class = __builtin_ctz(classes);
    const struct span_class *members = &index->by_class[size_class];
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
        found = search_bucket(index, i, search);
      }
      return found;
    }
    for (int64_t cell = first; cell <= last && !has_given_up(search); cell++) {
      search->steps++;
      if ((found = search_bucket(index, hash_of(size_class, cell), search)))
        return found;
    }
  }
  return 0;
}

__attribute__((noinline)) uint32_t range_index_search(const struct range_index *index, int64_t low,
                                                      int64_t high, span_visitor *visit,
                                                      void *context, int64_t *steps) {
  struct search search = {low, high, visit, context, index->buckets, index->mask, true, 0};
  uint32_t found = search_classes(index, &search);
  *steps += search.steps;
  return found;
}

__attribute__((noinline)) bool range_index_may_meet(const struct range_index *index, int64_t low,
                                                    int64_t high) {
  uint32_t sequence = __atomic_load_n(&index->sequence, __ATOMIC_ACQUIRE);
  uint32_t mask = __atomic_load_n(&index->mask, __ATOMIC_ACQUIRE);
  struct search search = {low, high, .buckets = index->tables[__builtin_ctz(mask + 1)],
                          .mask = mask};
  const struct span_class *aside = &index->by_class[SPANS_ASIDE];
  if (sequence & 1 || (RACY(aside->filed) && low < RACY(aside->high) && RACY(aside->low) < high) ||
      (mask && search_classes(index, &search)) || has_given_up(&search))
    return true;
  atomic_thread_fence(memory_order_acquire);
  return RACY(index->sequence) != sequence;
}
