#include "heap/redzone.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/state_file.h"
#include "heap/allocator.h"
#include "heap/bypass.h"
#include "stack/incident.h"

#include <errno.h>
#include <pthread.h>

enum { INTACT = 0xa7, MOST_REPORTS = 64, ORIGINS_OF_A_DEPTH = 16384, SHORTEST = 2 };

struct padded {
  unsigned char *start; /* NULL while the entry is free */
  size_t bytes;
  uint32_t origin; /* or the next free entry */
};

struct origin {
  bool reported;
  unsigned depth;
  uint64_t pcs[MPIDBG_STACK_DEPTH];
};

/* Not the state's lock and tables: most blocks come before MPI_Init, or in a process without it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct scratch blocks, origins;
static struct map by_start, by_pcs;
static uint32_t block_count, first_free, origin_count;

static struct padded *block_at(uint32_t index) { return (struct padded *)blocks.data + index; }
static struct origin *origin_at(uint32_t index) { return (struct origin *)origins.data + index; }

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
}

static void end_fork(void) {
  forking = false;
  give_lock();
}

void redzones_init(void) { pthread_atfork(begin_fork, end_fork, end_fork); }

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

static uint32_t take_entry(void) {
  uint32_t index = first_free;
  if (index)
    first_free = block_at(index)->origin;
  else if (scratch_reserve(&blocks, (block_count + 2) * sizeof(struct padded)))
    index = ++block_count;
  return index;
}

void redzone_add(void *block, size_t bytes, void *pc) {
  int saved_errno = errno;
  struct stack stack;
  stack_take(&stack, (uintptr_t)pc);
  memset((char *)block + bytes, INTACT, MPIDBG_PADDING);
  take_lock();
  uint32_t origin = intern(&stack);
  uint32_t index = map_get(&by_start, (uintptr_t)block); /* a free() may have gone past the shim */
  if (origin && (index || (index = take_entry())) && map_put(&by_start, (uintptr_t)block, index))
    *block_at(index) = (struct padded){block, bytes, origin};
  give_lock();
  errno = saved_errno;
}

static bool is_intact(const unsigned char *padding) {
  unsigned char changes = 0;
  for (int i = 0; i < MPIDBG_PADDING; i++)
    changes |= padding[i] ^ INTACT;
  return !changes;
}

/* Once for each place that allocates. `freed` may be NULL. */
static void report(const struct padded *block, enum mpidbg_occasion occasion,
                   const struct stack *freed) {
  static struct mpidbg_overrun overrun;
  static unsigned reports;
  struct origin *origin = origin_at(block->origin);
  if (origin->reported)
    return;
  origin->reported = true;
  if (reports++ >= MOST_REPORTS) {
    if (mpidbg_state)
      note_gap(MPIDBG_GAP_OVERRUNS);
    return;
  }
  int saved_errno = errno;
  overrun = (struct mpidbg_overrun){.bytes = block->bytes, .occasion = occasion, .intact = INTACT};
  incident_describe(&overrun.origin);
  memcpy(overrun.padding, block->start + block->bytes, MPIDBG_PADDING);
  overrun.allocated.depth = origin->depth;
  memcpy(overrun.allocated.pcs, origin->pcs, sizeof origin->pcs);
  if (freed)
    incident_trace(&overrun.freed, freed);
  incident_publish("overrun", &overrun, sizeof overrun);
  errno = saved_errno;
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
