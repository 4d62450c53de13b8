#include "numbers/origins.h"

#include "base/map.h"
#include "base/memory.h"
#include "heap/region.h"
#include "stack/python.h"
#include "stack/site.h"

#include <pthread.h>

enum { CAPACITY = 2048, RECENT = 256, ALWAYS_DESCRIBED = 64 };
/* A NaN's detail is a check on its rank, above the serial number of the execution. */
enum { SERIAL_BITS = 16, SERIAL_MASK = (1 << SERIAL_BITS) - 1 };

static struct table {
  struct origin origins[CAPACITY];
  struct {
    uint32_t mark, detail;
    struct mpidbg_arithmetic arithmetic;
  } recent[RECENT];
} * table;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map by_key;
static _Atomic uint32_t used;
static uint32_t first, check, serial;
static atomic_bool has_nans;

void origins_init(void) {
  table = memory_undumped(memory_allocate(sizeof *table), sizeof *table);
  first = first_mark(CAPACITY);
  check = (hash_strong(1, launcher_rank()) | 1) << SERIAL_BITS & DETAIL_MASK;
}

void origins_locate(void) {
  for (uint32_t index = 0; index < used; index++)
    table->origins[index].site = site_of_stack(&table->origins[index].stack, true);
}

static uint64_t key_of(const struct stack *stack, bool is_infinite) {
  struct python_frame line = {0};
  python_stack(&line, 1);
  uint64_t key = hash_strong(hash_strong(is_infinite, (uintptr_t)line.code), line.offset);
  /* A recursion, or an interpreter, has stacks without end. */
  for (unsigned depth = 0; depth < MIN(stack->depth, 8); depth++)
    key = hash_strong(key, stack->frames[depth].pc);
  return key;
}

static struct origin *find_or_add(uint64_t key, const struct stack *stack, bool is_infinite) {
  uint32_t known = map_get(&by_key, key);
  if (known)
    return &table->origins[known - 1];
  if (!table || used == CAPACITY || !map_put(&by_key, key, used + 1))
    return NULL;
  struct origin *origin = &table->origins[used];
  origin->mark = first + used;
  origin->is_infinite = is_infinite;
  origin->stack = *stack;
  has_nans |= !is_infinite;
  used++;
  return origin;
}

struct origin *origin_count(const struct stack *stack, bool is_infinite,
                            struct mpidbg_arithmetic **fresh) {
  uint64_t key = key_of(stack, is_infinite);
  uint64_t calls = self.record ? self.record->calls : 0;
  *fresh = NULL;
  pthread_mutex_lock(&lock);
  struct origin *origin = find_or_add(key, stack, is_infinite);
  bool is_first = origin && !origin->count++;
  if (origin && (origin->count <= ALWAYS_DESCRIBED || origin->calls != calls)) {
    origin->detail = check | (++serial & SERIAL_MASK);
    table->recent[serial % RECENT].mark = origin->mark;
    table->recent[serial % RECENT].detail = origin->detail;
    *fresh = &table->recent[serial % RECENT].arithmetic;
    origin->calls = calls;
    origin->call = self.call ? calls : 0;
  }
  pthread_mutex_unlock(&lock);
  if (is_first && numbers_can_record())
    origin->site = site_with_python(site_of_stack(stack, true));
  return origin;
}

void origin_described(struct origin *origin, const struct mpidbg_arithmetic *fresh) {
  if (!origin->first.pc)
    origin->first = *fresh;
}

void origin_note_store(struct origin *origin, uintptr_t address, unsigned width) {
  for (unsigned i = 0; i < ORIGIN_STORES; i++)
    if (origin->stores[i].address == address)
      return;
  unsigned next = origin->store_count++ % ORIGIN_STORES;
  origin->stores[next].address = address;
  origin->stores[next].width = width;
}

bool origins_have_nans(void) { return has_nans; }

const struct origin *origin_of_nan(struct number nan) {
  uint32_t index = operation_mark(nan) - first;
  uint32_t detail = widened(nan) & DETAIL_MASK; /* 0 if it has been a float */
  bool is_ours = index < used && (!detail || (detail & ~SERIAL_MASK) == check);
  return is_ours && !table->origins[index].is_infinite ? &table->origins[index] : NULL;
}

static bool is_in_array(uintptr_t address) {
  const struct region *region = region_of((int64_t)address);
  return (region->kind == REGION_HEAP || (region->kind == REGION_STATIC && region->name)) &&
         region->high - region->low > (int64_t)sizeof(double);
}

static unsigned clues_from_stores(const struct origin *origin, struct range buffer) {
  unsigned clues = 0;
  for (unsigned i = 0; i < MIN(origin->store_count, ORIGIN_STORES); i++) {
    int64_t address = (int64_t)origin->stores[i].address;
    struct number held = {0, origin->stores[i].width};
    if (!memory_fetch(&held.bits, address, MIN(held.width, sizeof held.bits)) ||
        !(origin->is_infinite ? is_infinite(held) : origin_of_nan(held) == origin))
      continue;
    if (buffer.low <= address && address < buffer.high)
      clues |= MPIDBG_CLUE_STORED;
    else if (is_in_array(address))
      clues |= MPIDBG_CLUE_KEPT;
  }
  return clues;
}

/* Among equals, the one that began last: a harmless one has mostly been there all along. */
const struct origin *origin_likeliest(bool is_infinite, struct range buffer, uint16_t *clues) {
  const struct origin *best = NULL;
  unsigned best_clues = 0, best_score = 0;
  for (const struct origin *origin = table->origins; origin < table->origins + used; origin++) {
    if (origin->is_infinite != is_infinite || !(is_infinite || origin->announces))
      continue;
    unsigned own = clues_from_stores(origin, buffer);
    unsigned score = (own & MPIDBG_CLUE_STORED ? 8 : 0) + (own & MPIDBG_CLUE_KEPT ? 4 : 0) +
                     (origin->is_literal ? 0 : 2) + !origin->announces;
    if (score >= best_score)
      best = origin, best_clues = own, best_score = score;
  }
  *clues |= best_clues;
  return best;
}

void origin_report(const struct origin *origin, struct number number,
                   struct mpidbg_observation *seen) {
  struct mpidbg_number *details = &seen->details.number_made;
  uint32_t detail = operation_mark(number) ? widened(number) & DETAIL_MASK : 0;
  unsigned place = (detail & SERIAL_MASK) % RECENT;
  bool is_recent =
      table->recent[place].mark == origin->mark && table->recent[place].detail == detail;
  seen->site = origin->site;
  details->clues |= origin->is_literal ? MPIDBG_CLUE_LITERAL : 0;
  details->clues |= !is_recent && origin->count > 1 ? MPIDBG_CLUE_REPEATED : 0;
  numbers_report(seen, is_recent ? &table->recent[place].arithmetic : &origin->first);
}

void origins_report_all(void) {
  for (uint32_t index = 0; index < used; index++) {
    const struct origin *origin = &table->origins[index];
    struct number number = {EXPONENT_BITS, sizeof(double)};
    if (!origin->is_infinite)
      number = marked(number, origin->mark, 0);
    struct mpidbg_observation seen = observation_of_number(MPIDBG_OBSERVED_NUMBER_MADE, number);
    seen.details.number_made.clues = clues_from_stores(origin, (struct range){0});
    if (numbers_is_new(hash_strong(seen.kind, index << 16 | seen.details.number_made.clues)))
      origin_report(origin, number, &seen);
  }
}
