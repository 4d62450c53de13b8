#include "heap/redzone.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/state_file.h"
#include "heap/allocator.h"
#include "heap/bypass.h"
#include "heap/fence.h"
#include "stack/incident.h"
#include "stack/python.h"
#include "stack/python_copy.h"

#include <errno.h>
#include <pthread.h>

enum { INTACT = 0xa7, MOST_REPORTS = 64, ORIGINS_OF_A_DEPTH = 16384, SHORTEST = 2 };
enum { MOST_PYTHON_STACKS = 8192 };

struct padded {
  unsigned char *start; /* NULL while the entry is free */
  size_t bytes;
  uint32_t origin; /* or the next free entry */
  uint32_t python; /* the Python frames of its origin, or 0 */
};

struct origin {
  bool reported;
  unsigned depth;
  uint64_t pcs[MPIDBG_STACK_DEPTH];
};

/* Not the state's lock and tables: most blocks come before MPI_Init, or in a process without it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct scratch blocks, origins, python_stacks;
static struct map by_start, by_pcs, by_python_lines;
static uint32_t block_count, first_free, origin_count, python_count;

static struct padded *block_at(uint32_t index) { return (struct padded *)blocks.data + index; }
static struct origin *origin_at(uint32_t index) { return (struct origin *)origins.data + index; }

static struct python_copy *python_at(uint32_t index) {
  return (struct python_copy *)python_stacks.data + index;
}

/* The thread holds the lock across fork(), while other libraries' handlers may allocate. */
static THREAD_LOCAL bool forking;

static void take_lock(void) {
  if (!forking)
    pthread_mutex_lock(&lock);
}

static void give_lock(void) {
  if (!forking)
    pthread_mutex_unlock(&lock);
}

static void begin_fork(void) {
  take_lock();
  forking = true;
  fences_begin_fork();
}

static void end_fork(bool is_child) {
  fences_end_fork(is_child);
  forking = false;
  give_lock();
}

static void end_fork_in_parent(void) { end_fork(false); }
static void end_fork_in_child(void) { end_fork(true); }

void redzones_init(void) { pthread_atfork(begin_fork, end_fork_in_parent, end_fork_in_child); }

static bool matches(uint32_t index, const void *key) {
  const struct origin *sought = key;
  return origin_at(index)->depth == sought->depth &&
         memcmp(origin_at(index)->pcs, sought->pcs, sought->depth * sizeof *sought->pcs) == 0;
}

/* Stacks come without end, so the more there are, the shorter new ones are kept. */
static uint32_t intern(const struct stack *stack) {
  struct origin origin = {0};
  uint64_t hash = 0;
  unsigned depth = MAX(MPIDBG_STACK_DEPTH >> MIN(origin_count / ORIGINS_OF_A_DEPTH, 8), SHORTEST);
  for (; origin.depth < MIN(stack->depth, depth); origin.depth++)
    hash = hash_mix(hash, origin.pcs[origin.depth] = stack->frames[origin.depth].pc);
  uint32_t index = map_find(&by_pcs, hash, matches, &origin);
  if (index || !scratch_reserve(&origins, (origin_count + 2) * sizeof origin))
    return index;
  *origin_at(++origin_count) = origin;
  map_add(&by_pcs, hash, origin_count);
  return origin_count;
}

static bool has_python_lines(uint32_t index, const void *sought) {
  return memcmp(python_at(index), sought, sizeof(struct python_copy)) == 0;
}

static uint32_t intern_python(void) {
  if (!python_present ||
      !scratch_reserve(&python_stacks, (python_count + 2) * sizeof(struct python_copy)))
    return 0;
  struct python_copy *copy = python_at(python_count + 1);
  python_copy_take(copy);
  uint64_t hash = python_copy_hash(copy, 0);
  uint32_t index = map_find(&by_python_lines, hash, has_python_lines, copy);
  if (!index && python_count < MOST_PYTHON_STACKS &&
      map_add(&by_python_lines, hash, python_count + 1))
    index = ++python_count;
  return index;
}

static uint32_t take_entry(void) {
  uint32_t index = first_free;
  if (index)
    first_free = block_at(index)->origin;
  else if (scratch_reserve(&blocks, (block_count + 2) * sizeof(struct padded)))
    index = ++block_count;
  return index;
}

void redzone_add(void *block, size_t bytes, void *pc, const struct stack *stack) {
  int saved_errno = errno;
  struct stack taken;
  if (!stack)
    stack_take(&taken, (uintptr_t)pc);
  memset((char *)block + bytes, INTACT, MPIDBG_PADDING);
  bool is_fenced = fence_raise(block);
  take_lock();
  uint32_t origin = intern(stack ? stack : &taken);
  uint32_t index = map_get(&by_start, (uintptr_t)block); /* a free() may have gone past the shim */
  if (origin && (index || (index = take_entry())) && map_put(&by_start, (uintptr_t)block, index))
    *block_at(index) = (struct padded){block, bytes, origin, is_fenced ? intern_python() : 0};
  give_lock();
  errno = saved_errno;
}

static bool is_intact(const unsigned char *padding) {
  unsigned char changes = 0;
  for (int i = 0; i < MPIDBG_PADDING; i++)
    changes |= padding[i] ^ INTACT;
  return !changes;
}

static bool may_report(void) {
  static unsigned reports;
  if (reports >= MOST_REPORTS && mpidbg_state)
    note_gap(MPIDBG_GAP_OVERRUNS);
  return reports < MOST_REPORTS && ++reports;
}

/* Good until the next call. `noticed` may be NULL. */
static struct mpidbg_overrun *describe(const struct padded *block, enum mpidbg_occasion occasion,
                                       const struct stack *noticed) {
  static struct mpidbg_overrun overrun;
  const struct origin *origin = origin_at(block->origin);
  memset(&overrun, 0, sizeof overrun);
  overrun.bytes = block->bytes;
  overrun.occasion = occasion;
  overrun.intact = INTACT;
  incident_describe(&overrun.origin);
  memcpy(overrun.padding, block->start + block->bytes, MPIDBG_PADDING);
  overrun.allocated.trace.depth = origin->depth;
  memcpy(overrun.allocated.trace.pcs, origin->pcs, sizeof origin->pcs);
  if (block->python)
    overrun.allocated.python_depth =
        python_copy_spell_out(python_at(block->python), overrun.allocated.python);
  if (noticed)
    incident_trace(&overrun.noticed.trace, noticed);
  return &overrun;
}

/* Once for each place that allocates. `freed` may be NULL. */
static void report(const struct padded *block, enum mpidbg_occasion occasion,
                   const struct stack *freed) {
  struct origin *origin = origin_at(block->origin);
  int saved_errno = errno;
  if (!origin->reported && may_report())
    incident_publish("overrun", describe(block, occasion, freed), sizeof(struct mpidbg_overrun));
  origin->reported = true;
  errno = saved_errno;
}

/* Once for each pair of stacks, as far as a hash tells them apart. */
static bool is_new_write(const struct padded *block, const struct stack *stack,
                         const struct python_copy *python) {
  static struct map seen;
  uint64_t hash = python_copy_hash(python, (uint64_t)block->origin << 32 | block->python);
  for (unsigned i = 0; i < stack->depth; i++)
    hash = hash_strong(hash, stack->frames[i].pc);
  return !map_get(&seen, hash) && map_put(&seen, hash, true);
}

bool redzone_report_write(const void *block, size_t offset, const struct stack *stack,
                          bool is_held) {
  static struct python_copy python;
  take_lock();
  python_copy_take(&python);
  uint32_t index = map_get(&by_start, (uintptr_t)block);
  bool is_news = index && is_new_write(block_at(index), stack, &python) && may_report();
  if (is_news) {
    struct mpidbg_overrun *overrun = describe(block_at(index), MPIDBG_OCCASION_WRITE, stack);
    overrun->offset = offset;
    overrun->is_held = is_held;
    overrun->noticed.python_depth = python_copy_spell_out(&python, overrun->noticed.python);
    is_news = incident_publish("overrun", overrun, sizeof *overrun);
  }
  if (index)
    origin_at(block_at(index)->origin)->reported = true;
  give_lock();
  return is_news;
}

size_t redzone_size(void *block) {
  take_lock();
  uint32_t index = map_get(&by_start, (uintptr_t)block);
  size_t bytes = index ? block_at(index)->bytes : SIZE_MAX;
  give_lock();
  return bytes;
}

size_t redzone_remove(void *block, void *pc) {
  struct padded gone = {.bytes = SIZE_MAX};
  take_lock();
  uint32_t index = map_get(&by_start, (uintptr_t)block);
  if (index) {
    gone = *block_at(index);
    map_remove(&by_start, (uintptr_t)block, index);
    *block_at(index) = (struct padded){.origin = first_free};
    first_free = index;
  }
  give_lock();
  if (index && !is_intact(gone.start + gone.bytes) && !bypass_look()) {
    struct stack stack;
    stack_take(&stack, (uintptr_t)pc); /* not under our lock, as it may take the loader's */
    take_lock();
    report(&gone, MPIDBG_OCCASION_FREE, &stack);
    give_lock();
  }
  return gone.bytes;
}

/* The program may have protected its block, or have given it back behind the shim's back. */
static bool is_overrun(const struct padded *block) {
  unsigned char padding[MPIDBG_PADDING];
  /* A block whose header is gone too was only in the way of an overrun from the one before. */
  return memory_fetch(padding, (uintptr_t)block->start + block->bytes, sizeof padding) &&
         !is_intact(padding) &&
         heap_confirms((struct block){(uintptr_t)block->start, block->bytes + MPIDBG_PADDING});
}

static void check_all(enum mpidbg_occasion occasion) {
  for (uint32_t index = 1; index <= block_count; index++)
    if (block_at(index)->start && is_overrun(block_at(index)))
      report(block_at(index), occasion, NULL);
}

__attribute__((destructor)) void redzones_check(void) {
  if (block_count)
    bypass_look();
  take_lock();
  check_all(MPIDBG_OCCASION_END);
  give_lock();
}

/* Without the lock, which the crashed thread may hold. */
void redzones_check_after_crash(void) { check_all(MPIDBG_OCCASION_CRASH); }
