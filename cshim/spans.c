#include "spans.h"

#include "memory.h"
#include "store.h"

enum { FIRST_BUCKETS = 128, SMALLEST_CELL_BITS = 4 };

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

static uint32_t *bucket_of(const struct spans *spans, unsigned size_class, int64_t cell) {
  return &spans->buckets[hash_of(size_class, cell) & RACY(spans->mask)];
}

static uint32_t *home_of(const struct spans *spans, const struct span *span) {
  return &spans->buckets[span->hash & spans->mask];
}

bool spans_init(struct spans *spans, void *nodes, size_t node_bytes, uint32_t capacity) {
  *spans = (struct spans){.mask = FIRST_BUCKETS - 1, .nodes = nodes, .node_bytes = node_bytes};
  spans->buckets = memory_reserve(2 * (size_t)MAX(capacity, FIRST_BUCKETS) * sizeof(uint32_t));
  return spans->buckets && memory_commit(spans->buckets, FIRST_BUCKETS * sizeof(uint32_t));
}

static RARE void grow(struct spans *spans) {
  size_t size = (size_t)spans->mask + 1;
  if (!memory_commit(spans->buckets, 2 * size * sizeof(uint32_t)))
    return; /* slower, but still right */
  uint32_t all = 0;
  for (size_t i = 0; i < size; i++)
    for (uint32_t number; (number = spans->buckets[i]); all = number) {
      spans->buckets[i] = span_at(spans, number)->next;
      span_at(spans, number)->next = all;
    }
  spans->mask = 2 * size - 1;
  for (uint32_t number; (number = all);) {
    struct span *span = span_at(spans, number);
    uint32_t *bucket = home_of(spans, span);
    all = span->next;
    span->next = *bucket;
    *bucket = number;
  }
}

void spans_add(struct spans *spans, uint32_t number, int64_t low, int64_t high, uint64_t shape) {
  struct span *span = span_at(spans, number);
  unsigned size_class = class_of(high - low);
  uint32_t hash = hash_of(size_class, low >> cell_bits(size_class));
  *span = (struct span){low, high, shape, 0, number, number, hash, size_class, false};
  uint32_t *bucket = home_of(spans, span);
  for (uint32_t other = *bucket; other; other = span_at(spans, other)->next) {
    struct span *twin = span_at(spans, other);
    if (twin->low == low && twin->high == high && twin->shape == shape) {
      span->next_twin = other;
      span->previous_twin = twin->previous_twin;
      span_at(spans, twin->previous_twin)->next_twin = number;
      twin->previous_twin = number;
      return;
    }
  }
  record_begin(&spans->sequence);
  span->next = *bucket;
  span->in_bucket = true;
  *bucket = number;
  spans->low = spans->filed ? MIN(spans->low, low) : low;
  spans->high = spans->filed ? MAX(spans->high, high) : high;
  struct span_class *members = &spans->by_class[size_class];
  members->low = members->filed ? MIN(members->low, low) : low;
  members->high = members->filed ? MAX(members->high, high) : high;
  members->filed++;
  spans->classes |= 1U << size_class;
  if (UNLIKELY(++spans->filed > spans->mask))
    grow(spans);
  record_end(&spans->sequence);
}

void spans_remove(struct spans *spans, uint32_t number) {
  struct span *span = span_at(spans, number);
  struct span *twin = span_at(spans, span->next_twin);
  twin->previous_twin = span->previous_twin;
  span_at(spans, span->previous_twin)->next_twin = span->next_twin;
  if (!span->in_bucket)
    return;
  uint32_t *link = home_of(spans, span);
  while (*link != number)
    link = &span_at(spans, *link)->next;
  record_begin(&spans->sequence);
  if (twin != span) {
    twin->next = span->next;
    twin->in_bucket = true;
    *link = span->next_twin;
  } else {
    unsigned size_class = span->size_class;
    *link = span->next;
    spans->filed--;
    if (!--spans->by_class[size_class].filed)
      spans->classes &= ~(1U << size_class);
  }
  record_end(&spans->sequence);
}

struct search {
  int64_t low, high;
  span_visitor *visit; /* NULL: the first will do */
  void *context;
  uint32_t sequence;
};

static inline uint32_t search_bucket(const struct spans *spans, const uint32_t *bucket,
                                     const struct search *search) {
  for (uint32_t number = RACY(*bucket); number; number = RACY(span_at(spans, number)->next)) {
    const struct span *span = span_at(spans, number);
    if (RACY(span->low) < search->high && search->low < RACY(span->high) &&
        (!search->visit || search->visit(number, search->context)))
      return number;
    if (UNLIKELY(RACY(spans->sequence) != search->sequence))
      return number; /* without the lock, the links may now lead anywhere */
  }
  return 0;
}

static RARE uint32_t search_everything(const struct spans *spans, const struct search *search) {
  uint32_t found = 0;
  for (uint32_t i = 0; !found && i <= RACY(spans->mask); i++)
    found = search_bucket(spans, &spans->buckets[i], search);
  return found;
}

static inline uint32_t search_classes(const struct spans *spans, const struct search *search) {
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
    if (last - first > RACY(spans->mask))
      return search_everything(spans, search);
    for (int64_t cell = first; cell <= last; cell++) {
      uint32_t found = search_bucket(spans, bucket_of(spans, size_class, cell), search);
      if (found)
        return found;
    }
  }
  return 0;
}

__attribute__((noinline)) uint32_t spans_search(const struct spans *spans, int64_t low,
                                                int64_t high, span_visitor *visit, void *context) {
  return search_classes(spans, &(struct search){low, high, visit, context, spans->sequence});
}

bool spans_may_meet(const struct spans *spans, int64_t low, int64_t high) {
  uint32_t sequence = __atomic_load_n(&spans->sequence, __ATOMIC_ACQUIRE);
  if (sequence & 1 || search_classes(spans, &(struct search){low, high, NULL, NULL, sequence}))
    return true;
  atomic_thread_fence(memory_order_acquire);
  return RACY(spans->sequence) != sequence;
}
