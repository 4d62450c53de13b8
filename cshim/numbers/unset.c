#include "numbers/unset.h"

#include "base/memory.h"
#include "heap/region.h"
#include "numbers/allowance.h"
#include "record/allocations.h"
#include "stack/python.h"
#include "stack/unwind.h"

/* Filling makes memory resident, so a larger block gets only half of this at each end. */
enum { LARGEST_FILLED = 64 << 20 };
enum { CACHE_SLOTS = 4096, COMPARED_FRAMES = 8, MOST_FOREIGN = 256 };
/* A mark times this is the place of its block's first word. The other undoes that. */
enum { SPREAD = 0x278de7, GATHER = 0x135d7 };
_Static_assert(((uint64_t)SPREAD * GATHER & PLACE_MASK) == 1, "they are inverses");

/* A stack that has allocated before, with the places of its innermost return addresses. */
struct caller {
  uint32_t version; /* odd while it is written */
  uint32_t origin, depth;
  uintptr_t pc, sp, python;
  const uintptr_t *slots[COMPARED_FRAMES];
  uintptr_t words[COMPARED_FRAMES];
};

static struct table {
  struct caller callers[CACHE_SLOTS];
  struct {
    uintptr_t block; /* the latest, inverted so that a leak checker does not find it */
    size_t bytes, most_bytes;
  } origins[ALLOCATION_ORIGINS];
} * table;

static struct allowance unwinding = {.burst = 200000000, .divisor = 10};
static uint32_t first, foreign[MOST_FOREIGN], foreign_count;
static THREAD_LOCAL bool is_busy;

void unset_init(void) {
  first = first_mark(ALLOCATION_ORIGINS);
  table = memory_undumped(memory_allocate(sizeof *table), sizeof *table);
}

/* Innermost first: while the frames agree, the next slot is sure to be on the stack. */
static uint32_t recognise(struct caller *slot, const struct caller *sought) {
  uint32_t version = __atomic_load_n(&slot->version, __ATOMIC_ACQUIRE);
  struct caller known = *slot;
  atomic_thread_fence(memory_order_acquire);
  if (version & 1 || __atomic_load_n(&slot->version, __ATOMIC_RELAXED) != version ||
      known.pc != sought->pc || known.sp != sought->sp || known.python != sought->python)
    return 0;
  for (unsigned depth = 0; depth < known.depth; depth++)
    if (*known.slots[depth] != known.words[depth])
      return 0;
  return known.origin;
}

static void remember(struct caller *slot, struct caller *caller, const struct stack *stack) {
  enum { FARTHEST = 1 << 16 }; /* a frame with a large array may have another size next time */
  for (const struct frame *frame = stack->frames + 1;
       frame < stack->frames + MIN(stack->depth, COMPARED_FRAMES + 1) &&
       (uintptr_t)frame->slot - caller->sp < FARTHEST;
       frame++) {
    caller->slots[caller->depth] = frame->slot;
    caller->words[caller->depth++] = *frame->slot;
  }
  uint32_t version = __atomic_fetch_or(&slot->version, 1, __ATOMIC_ACQUIRE);
  if (version & 1)
    return;
  caller->version = version + 1;
  *slot = *caller;
  __atomic_store_n(&slot->version, version + 2, __ATOMIC_RELEASE);
}

/* One helper often allocates for several callers, so a key has a few slots. */
static __attribute__((noinline)) uint32_t origin_of_caller(void *pc) {
  enum { WAYS = 8 };
  static _Atomic unsigned victim;
  struct python_frame line = {0};
  if (python_present)
    python_stack(&line, 1);
  struct caller caller = {.pc = (uintptr_t)pc,
                          .sp = (uintptr_t)__builtin_frame_address(0),
                          .python = (uintptr_t)line.code ^ (uintptr_t)line.offset << 48};
  uint64_t hash = hash_mix(hash_mix(caller.pc, caller.sp), caller.python);
  struct caller *set = &table->callers[hash % (CACHE_SLOTS / WAYS) * WAYS];
  unsigned way = 0;
  for (; way < WAYS && set[way].origin; way++)
    if ((caller.origin = recognise(&set[way], &caller)))
      return caller.origin;
  if (allowance_left(&unwinding) < 0)
    return ALLOCATION_UNKNOWN;
  int64_t began = nanoseconds(CLOCK_MONOTONIC);
  struct stack stack;
  caller.origin = allocation_origin(pc, &stack);
  if (caller.origin != ALLOCATION_UNKNOWN)
    remember(&set[way < WAYS ? way : victim++ % WAYS], &caller, &stack);
  allowance_spend(&unwinding, began);
  return caller.origin;
}

static uint64_t word_at(uint32_t mark, size_t index) {
  uint32_t place = (mark * (uint32_t)SPREAD + index) & PLACE_MASK;
  return (uint64_t)(UNSET_HIGH | mark) << 32 | UNSET_LOW | place;
}

static void fill(uint8_t *block, size_t from, size_t to, uint32_t mark) {
  typedef uint64_t pair __attribute__((vector_size(16)));
  for (; from < to && from % sizeof(uint64_t); from++)
    block[from] = word_at(mark, from / 8) >> from % 8 * 8;
  uint64_t fixed = word_at(mark, 0) & ~(uint64_t)PLACE_MASK;
  pair places = {word_at(mark, from / 8), word_at(mark, from / 8 + 1)};
  for (; to - from >= sizeof places; from += sizeof places, places += 2) {
    pair words = (places & PLACE_MASK) | fixed;
    memcpy(block + from, &words, sizeof words);
  }
  for (; from < to; from++)
    block[from] = word_at(mark, from / 8) >> from % 8 * 8;
}

void unset_fill(void *block, size_t from, size_t bytes, void *pc) {
  if (!table || from + sizeof(float) > bytes || self.call || self.is_mpi_thread || self.locked ||
      is_busy)
    return;
  is_busy = true;
  uint32_t origin = origin_of_caller(pc);
  is_busy = false;
  table->origins[origin].block = ~(uintptr_t)block;
  table->origins[origin].bytes = bytes;
  table->origins[origin].most_bytes = MAX(table->origins[origin].most_bytes, bytes);
  if (bytes - from > LARGEST_FILLED) {
    fill(block, from, from + LARGEST_FILLED / 2, first + origin);
    from = bytes - LARGEST_FILLED / 2;
    if (numbers_can_record())
      note_gap(MPIDBG_GAP_UNFILLED);
  }
  fill(block, from, bytes, first + origin);
}

static size_t index_of(uint32_t mark, uint32_t low) {
  return (low - mark * (uint32_t)SPREAD) & PLACE_MASK;
}

static bool is_own(uint32_t mark, size_t index) {
  return table && mark - first < ALLOCATION_ORIGINS &&
         index * 8 < table->origins[mark - first].most_bytes;
}

static bool is_foreign(uint32_t mark) {
  for (unsigned i = 0; i < foreign_count; i++)
    if (foreign[i] == mark)
      return true;
  return false;
}

void unset_note_foreign(uint32_t mark) {
  if (!is_foreign(mark) && foreign_count < MOST_FOREIGN)
    foreign[foreign_count++] = mark;
}

/* A lower half alone has no mark. A block that still has it is proof. Otherwise it is the mark that
 * puts it nearest to the start of a block, since the others put it anywhere. */
static uint32_t mark_of_low_half(uint32_t low) {
  uint32_t best = 0;
  for (uint32_t origin = 0; table && origin < ALLOCATION_ORIGINS; origin++) {
    size_t index = index_of(first + origin, low);
    uint32_t held = 0;
    if (!is_own(first + origin, index))
      continue;
    if (memory_fetch(&held, ~table->origins[origin].block + 8 * index, sizeof held) && held == low)
      return first + origin;
    if (!best || index < index_of(best, low))
      best = first + origin;
  }
  for (unsigned i = 0; i < foreign_count; i++)
    if (!best || index_of(foreign[i], low) < index_of(best, low))
      best = foreign[i];
  return best;
}

/* `offset` is -1 if the pattern does not tell. */
static void describe(uint32_t mark, int64_t offset, uintptr_t address,
                     struct mpidbg_observation *seen) {
  struct mpidbg_number *details = &seen->details.unset_used;
  details->mark = mark;
  details->offset = offset;
  if (!is_own(mark, MAX(offset, 0) / 8))
    return;
  details->clues |= MPIDBG_CLUE_OWN;
  seen->current.site = allocation_site(mark - first);
  details->block_bytes = (int64_t)table->origins[mark - first].most_bytes;
  const struct region *region = address ? region_of((int64_t)address) : NULL;
  if (!region || region->kind != REGION_HEAP)
    return;
  int64_t place = (int64_t)address - region->low;
  if (offset < 0 ? ~table->origins[mark - first].block == (uintptr_t)region->low
                 : place % MPIDBG_UNSET_PERIOD == offset) {
    details->offset = place;
    details->block_bytes = region->high - region->low;
    details->clues |= MPIDBG_CLUE_EXACT;
  }
}

bool unset_trace(struct number number, uintptr_t address, struct mpidbg_observation *seen) {
  uint64_t wide = widened(number);
  uint32_t half = UNSET_LOW | (wide >> DETAIL_BITS & 0x7fffff);
  uint32_t mark = wide >> 32 & MARK_MASK, low = wide;
  if (!(wide & DETAIL_MASK)) {
    seen->details.unset_used.width = sizeof(float);
    if (is_high_half(half)) {
      describe(half & MARK_MASK, -1, address, seen);
      return is_own(half & MARK_MASK, 0) || is_foreign(half & MARK_MASK);
    }
    mark = mark_of_low_half(low = half);
  }
  if (mark)
    describe(mark, (int64_t)index_of(mark, low) * 8, address, seen);
  return mark;
}

bool unset_trace_word(uint64_t word, uintptr_t address, struct mpidbg_observation *seen) {
  uint32_t mark = word >> 32 & MARK_MASK;
  return is_high_half(word >> 32) && is_low_half(word) &&
         (is_own(mark, index_of(mark, word)) || is_foreign(mark)) &&
         unset_trace((struct number){word, sizeof word}, address, seen);
}

bool unset_trace_half(uint32_t half, uintptr_t address, struct mpidbg_observation *seen) {
  bool is_high = address % 8;
  if (!(is_high ? is_high_half(half) : is_low_half(half)))
    return false;
  const struct region *region = region_of((int64_t)address);
  size_t place = address - region->low;
  uint32_t mark = is_high ? half & MARK_MASK : (half - place / 8) * GATHER & PLACE_MASK;
  if (region->kind != REGION_HEAP || !is_own(mark, place / 8) ||
      table->origins[mark - first].bytes != (size_t)(region->high - region->low))
    return false;
  describe(mark, (int64_t)place % MPIDBG_UNSET_PERIOD, address, seen);
  return true;
}
