#include "record/area.h"

#include "base/memory.h"

enum { CAPACITY = 4096 };
/* In the steps of types/footprint.h. */
enum { STEPS_FOR_AREA = 4, FREE_STEPS = 128, MOST_STEPS = 1 << 16 };
enum { MOST_CREDIT = 1 << 24, EARNED = 16 };

static struct area *areas;
static struct range_index apart;
static uint32_t made, first_free;

static bool has_table(void) {
  static bool was_tried;
  if (!was_tried) {
    was_tried = true;
    struct area *table = memory_allocate(CAPACITY * sizeof *table);
    if (table && range_index_init(&apart, &table->span, sizeof *table))
      areas = table;
  }
  return areas;
}

struct search {
  const struct footprint *footprint;
  uint64_t datatype;
  bool receives;
  int64_t most_steps;
  struct area *same;
};

static bool is_same(const struct area *area, const struct search *search) {
  return area->footprint.low == search->footprint->low &&
         area->footprint.high == search->footprint->high && area->datatype == search->datatype;
}

static bool is_in_the_way(uint32_t number, void *context) {
  struct search *search = context;
  struct area *area = &areas[number];
  if (is_same(area, search)) {
    search->same = area;
    return false;
  }
  return (footprint_steps += STEPS_FOR_AREA) > search->most_steps ||
         ((search->receives || area->receives) &&
          footprint_overlap(&area->footprint, search->footprint, search->most_steps));
}

static void give_up(struct area *area) {
  if (area->is_apart)
    range_index_remove(&apart, area - areas);
  area->is_apart = false;
}

static bool clear_the_way(struct search *search, bool prevails) {
  footprint_steps = 0;
  for (uint32_t number;
       (number = range_index_search(&apart, search->footprint->low, search->footprint->high,
                                    is_in_the_way, search, &footprint_steps));) {
    if (!prevails || footprint_steps > search->most_steps ||
        area_is_busy(&areas[number], MPIDBG_ROLE_RECV))
      return false;
    give_up(&areas[number]);
  }
  return true;
}

/* Each column of a matrix has to be compared with all the others. That pays only if they stay, and
 * a loop over very many asks for theirs again and again. So long searches live on a credit. */
static bool clear_the_way_on_credit(struct search *search, bool prevails) {
  static int64_t credit = MOST_CREDIT;
  search->most_steps = FREE_STEPS + MIN(credit, MOST_STEPS);
  bool is_clear = clear_the_way(search, prevails);
  credit = MAX(credit - MAX(footprint_steps - FREE_STEPS, 0), 0);
  credit = MIN(credit + EARNED, MOST_CREDIT);
  return is_clear;
}

static struct area *add(const struct search *search) {
  uint32_t number = first_free;
  if (number)
    first_free = areas[number].users;
  else if (made + 1 < CAPACITY)
    number = ++made;
  else
    return NULL;
  const struct footprint *footprint = search->footprint;
  areas[number] =
      (struct area){.is_apart = true, .datatype = search->datatype, .footprint = *footprint};
  /* A shape of its own, so that no search passes it over as a twin. */
  range_index_add(&apart, number, footprint->low, footprint->high, number);
  return &areas[number];
}

struct area *area_find(const struct footprint *footprint, uint64_t datatype, enum mpidbg_role role,
                       bool prevails) {
  struct search search = {footprint, footprint_is_dense(footprint) ? 0 : datatype,
                          .receives = role == MPIDBG_ROLE_RECV};
  if (!has_table() || !clear_the_way_on_credit(&search, prevails))
    return NULL;
  struct area *area = search.same ? search.same : add(&search);
  if (area)
    area->receives |= search.receives;
  area_hold(area);
  return area;
}

__attribute__((noinline)) static void release(struct area *area) {
  give_up(area);
  area->users = first_free;
  first_free = area - areas;
}

void area_drop(struct area *area) {
  if (area && !--area->users)
    release(area);
}

bool areas_may_meet(struct range range) {
  /* An area that is in flight keeps the bounds around it, whatever else changes meanwhile. */
  return range.low < __atomic_load_n(&apart.high, __ATOMIC_RELAXED) &&
         __atomic_load_n(&apart.low, __ATOMIC_RELAXED) < range.high &&
         range_index_may_meet(&apart, range.low, range.high);
}
