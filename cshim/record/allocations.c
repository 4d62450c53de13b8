#include "record/allocations.h"

#include "base/clock.h"
#include "base/launcher.h"
#include "base/loader_lock.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/next_symbol.h"
#include "base/process.h"
#include "mpi/call.h"
#include "mpi/events.h"
#include "signals/spare_stack.h"
#include "stack/early_stacks.h"
#include "stack/python_lines.h"
#include "stack/site.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

enum { AVERAGE_GAP = 128 << 10, LARGE_BYTES = 2 * AVERAGE_GAP };
/* After a burst, one sample in so many nanoseconds. Each further few double the least weight. */
enum { PACE = 4000000, BURST = 512, SAMPLES_PER_DOUBLING = 64, MOST_DOUBLINGS = 30 };
/* An origin is an index in the table. The early stacks follow these. */
enum { MPI_THREADS = ALLOCATION_UNKNOWN + 1, FIXED_ORIGINS = MPI_THREADS };
enum { GROWTH_TO_MEASURE = 64 }; /* the size is measured again once the heap has grown by 1/64 */

THREAD_LOCAL size_t bytes_to_sample;
static THREAD_LOCAL uint64_t random_state;
static THREAD_LOCAL bool is_busy; /* what we call may allocate, and so may a signal's handler */

static bool is_on;
static atomic_bool wants_all_origins;
static _Atomic enum { UNWANTED, EARLY, PUBLISHING, PUBLISHED } stage;
static pid_t owner;
static atomic_int forks; /* under way, which in the child is for ever */
/* Small blocks and large ones are paced apart, so that a flurry of the first hides no array. */
static _Atomic int64_t paid_until[2];

/* The state's lock covers these. */
static struct pool pool;
static struct map by_site;

/* This one covers the samples and what follows. Nothing that waits is done under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mpidbg_allocation *records;
static struct mpidbg_memory early_memory, *memory = &early_memory;
static uint64_t measured_heap;
static uint32_t refused_origin;
static void *_Atomic refused_pc;

static void begin_fork(void) {
  forks++;
  loader_reserve();
}

static void end_fork(void) {
  loader_unreserve();
  forks--;
}

/* Not a handler in the child, since those of other libraries may free before it. */
static bool is_child(void) { return forks && getpid() != owner; }

void allocations_init(void) {
  is_on = true;
  owner = getpid();
  pthread_atfork(begin_fork, end_fork, loader_forget_borrowers);
  if (launcher_rank() >= 0 || any_symbol("PMPI_Init") || any_symbol("Py_GetVersion"))
    stage = EARLY;
}

static uint64_t random_word(void) { return hash_strong(0, ++random_state); }

static void tally(struct sample sample, int sign) {
  if (!records)
    return;
  struct mpidbg_allocation *record =
      &records[sample.origin < pool.table->used ? sample.origin : ALLOCATION_UNKNOWN];
  record_begin(&record->sequence);
  record->bytes += sign * sample.weight;
  record->blocks += sign * MAX(sample.weight / sample.bytes, 1);
  record_end(&record->sequence);
  memory->heap += sign * sample.weight;
  memory->heap_of_mpi += record->by_mpi ? sign * sample.weight : 0;
}

static void read_resident_pages(void *pages) {
  *(uint64_t *)pages = process_stat(owner, STAT_RESIDENT_PAGES);
}

/* For a rank that is killed, or dumps core, before anybody has looked at it. */
static void measure(void) {
  measured_heap = memory->heap;
  uint64_t pages = 0;
  call_with_room(read_resident_pages, &pages);
  if (!pages)
    return;
  memory->resident = pages * page_bytes();
  memory->measured_at = nanoseconds(CLOCK_MONOTONIC);
}

static uint32_t origin_of_site(uint32_t site, bool by_mpi) {
  uint64_t key = (uint64_t)site << 1 | by_mpi;
  state_lock();
  uint32_t origin = map_get(&by_site, key);
  if (!origin && (origin = pool_extend(&pool, 1))) {
    records[origin].site = site;
    records[origin].by_mpi = by_mpi;
    map_put(&by_site, key, origin);
  }
  state_unlock();
  return origin ? origin : ALLOCATION_UNKNOWN;
}

static const struct mpidbg_call *running_call(void) {
  if (!self.call || !self.record || !call_is_nested(__builtin_frame_address(0)))
    return NULL;
  const struct mpidbg_call *latest = &self.record->history[self.record->calls % MPIDBG_HISTORY];
  return latest->state == MPIDBG_CALL_RUNNING ? latest : NULL;
}

static uint32_t early_origin(const struct stack *stack) {
  pthread_mutex_lock(&lock);
  uint32_t number = stage == EARLY ? early_stack_add(stack) : 0;
  pthread_mutex_unlock(&lock);
  return number ? FIXED_ORIGINS + number : ALLOCATION_UNKNOWN;
}

static uint32_t site_of_this_thread(const struct stack *stack) {
  struct python_frame frames[MPIDBG_PYTHON_DEPTH];
  struct mpidbg_python_frame lines[MPIDBG_PYTHON_DEPTH];
  unsigned depth = python_stack(frames, COUNT_OF(frames));
  state_lock();
  python_lines(frames, depth, lines);
  state_unlock();
  return site_of_allocation(stack, lines, depth);
}

struct search {
  uintptr_t pc;
  bool is_published;
  uint32_t origin;
  struct stack *stack; /* that gets a copy, or NULL */
};

static void unwind_to_origin(void *context) {
  struct search *search = context;
  struct stack stack;
  stack_take(&stack, search->pc); /* under no lock of ours, as it may take the loader's */
  if (search->stack)
    *search->stack = stack;
  search->origin = search->is_published ? origin_of_site(site_of_this_thread(&stack), false)
                                        : early_origin(&stack);
}

static uint32_t origin_here(void *pc, struct stack *stack) {
  if (self.is_mpi_thread) /* taking the state's lock would end its bias in every job */
    return MPI_THREADS;
  bool is_published = stage == PUBLISHED;
  const struct mpidbg_call *call = is_published ? running_call() : NULL;
  if (call)
    return origin_of_site(call->site, true);
  if (!loader_borrow())
    return ALLOCATION_UNKNOWN;
  bool paused = false;
  if (recording)
    on_shim_entered(&paused);
  struct search search = {.pc = (uintptr_t)pc, .is_published = is_published, .stack = stack};
  call_with_room(unwind_to_origin, &search);
  on_shim_left(paused);
  loader_give_back();
  return search.origin;
}

/* What the program must find as it was. Opening a file is a point of cancellation. */
struct interruption {
  int error, cancel_state;
};

static bool may_interrupt(void) {
  return stage != UNWANTED && !is_busy && !self.locked && !is_child();
}

static struct interruption interrupt(void) {
  struct interruption saved = {.error = errno};
  is_busy = true;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
  return saved;
}

static void resume(struct interruption saved) {
  pthread_setcancelstate(saved.cancel_state, NULL);
  is_busy = false;
  errno = saved.error;
}

uint32_t allocation_origin(void *pc, struct stack *stack) {
  if (!may_interrupt())
    return ALLOCATION_UNKNOWN;
  struct interruption saved = interrupt();
  stack->depth = 0;
  wants_all_origins = true;
  uint32_t origin = origin_here(pc, stack);
  resume(saved);
  return origin;
}

uint32_t allocation_site(uint32_t origin) {
  return records && origin < pool.table->used ? records[origin].site : 0;
}

/* Gaps are random, or a loop could hide one of its lines between them. */
static uint64_t weigh(size_t bytes) {
  bytes_to_sample += bytes;
  if (!random_state) {
    random_state = hash_strong(0, (uintptr_t)&random_state ^ owner);
    bytes_to_sample = random_word() % LARGE_BYTES;
  }
  if (bytes >= LARGE_BYTES)
    return bytes;
  uint64_t weight = 0;
  for (; bytes_to_sample < bytes; weight += AVERAGE_GAP)
    bytes_to_sample += random_word() % LARGE_BYTES;
  bytes_to_sample -= bytes;
  return weight;
}

static uint64_t least_weight(int64_t debt) {
  int64_t excess = debt / PACE - BURST;
  return (uint64_t)AVERAGE_GAP << MIN(MAX(excess, 0) / SAMPLES_PER_DOUBLING, MOST_DOUBLINGS);
}

static void keep(const void *block, struct sample sample) {
  pthread_mutex_lock(&lock);
  sample_add(block, sample, random_word(), tally);
  if (memory->heap > measured_heap + measured_heap / GROWTH_TO_MEASURE)
    measure();
  pthread_mutex_unlock(&lock);
}

void allocation_sample(const void *block, size_t bytes, uint32_t former, void *pc) {
  struct sample sample = {weigh(bytes), bytes, bytes >= LARGE_BYTES ? former : 0};
  if (!sample.weight || !may_interrupt())
    return;
  struct interruption saved = interrupt();
  void *refused = refused_pc;
  if (refused && (pc == refused || bytes >= memory->refusal.bytes))
    memory->refusal.recovered = true;
  int64_t now = nanoseconds(CLOCK_MONOTONIC_COARSE);
  _Atomic int64_t *paid = &paid_until[bytes >= LARGE_BYTES];
  uint64_t least = least_weight(*paid - now);
  /* A large block that grows in many small steps keeps its origin, and needs no luck. */
  bool is_lucky = !sample.origin && random_word() % least < sample.weight;
  if (is_lucky || (sample.origin && least == AVERAGE_GAP)) {
    *paid = MAX(*paid, now) + PACE;
    sample = (struct sample){MAX(sample.weight, least), bytes, origin_here(pc, NULL)};
  }
  if (sample.origin)
    keep(block, sample);
  resume(saved);
}

uint32_t allocation_release(const void *block) {
  if (!sample_exists(block) || is_busy || is_child())
    return 0;
  is_busy = true;
  pthread_mutex_lock(&lock);
  uint32_t origin = sample_remove(block, tally).origin;
  pthread_mutex_unlock(&lock);
  is_busy = false;
  return origin;
}

static uint64_t limit_on(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

static void locate_refusal(void) {
  if (records && refused_origin && refused_origin < pool.table->used) {
    memory->refusal.site = records[refused_origin].site;
    memory->refusal.by_mpi = records[refused_origin].by_mpi;
  }
}

static void extend_row(struct mpidbg_refusal *refusal) {
  int tid = process_thread_id();
  uint64_t calls = self.record ? self.record->calls : 0;
  refusal->nanoseconds = nanoseconds(CLOCK_REALTIME);
  if (refusal->recovered || refusal->tid != tid || refusal->calls != calls) {
    refusal->since = refusal->nanoseconds;
    refusal->times = 0;
  }
  refusal->times++;
  refusal->tid = tid;
  refusal->calls = calls;
  refusal->recovered = false;
}

/* MPI may ask again without end, so only if the heap has changed. */
static void keep_sizes(struct mpidbg_refusal *refusal) {
  if (!records || refusal->heap == memory->heap)
    return;
  for (uint32_t origin = ALLOCATION_UNKNOWN; origin < pool.table->used; origin++) {
    records[origin].bytes_at_refusal = records[origin].bytes;
    records[origin].blocks_at_refusal = records[origin].blocks;
  }
  measure();
  refusal->heap = memory->heap;
  refusal->heap_of_mpi = memory->heap_of_mpi;
  refusal->resident = memory->resident;
}

void allocation_refused(size_t bytes, void *pc) {
  if (!may_interrupt())
    return;
  struct interruption saved = interrupt();
  uint32_t origin = origin_here(pc, NULL);
  pthread_mutex_lock(&lock);
  struct mpidbg_refusal *refusal = &memory->refusal;
  refused_origin = origin;
  refused_pc = pc;
  locate_refusal();
  extend_row(refusal);
  refusal->address_limit = limit_on(RLIMIT_AS);
  refusal->data_limit = limit_on(RLIMIT_DATA);
  keep_sizes(refusal);
  __atomic_store_n(&refusal->bytes, bytes, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&lock);
  resume(saved);
}

/* Returns the number of origins that have found room. */
static uint32_t move_to_state(void) {
  pthread_mutex_lock(&lock);
  stage = PUBLISHING;
  pthread_mutex_unlock(&lock);
  state_lock();
  uint32_t count = MIN(FIXED_ORIGINS + early_stack_count(), MAX(pool.table->capacity, 1) - 1);
  bool has_room = count >= FIXED_ORIGINS && pool_extend(&pool, count);
  state_unlock();
  if (!has_room)
    return 0;
  pthread_mutex_lock(&lock);
  records = pool.records;
  records[MPI_THREADS].by_mpi = true;
  samples_replay(tally);
  header->memory = early_memory;
  memory = &header->memory;
  memory->sampled = true;
  pthread_mutex_unlock(&lock);
  return count;
}

void allocations_publish(void) {
  pool_init(&pool, MPIDBG_TABLE_ALLOCATIONS, sizeof *records, 0, ALLOCATION_ORIGINS);
  if (!is_on || is_child())
    return;
  struct interruption saved = interrupt();
  uint32_t count = move_to_state();
  for (uint32_t origin = FIXED_ORIGINS + 1; origin <= count; origin++)
    if (wants_all_origins || records[origin].bytes || origin == refused_origin)
      records[origin].site = early_stack_site(origin - FIXED_ORIGINS);
  early_stacks_release();
  pthread_mutex_lock(&lock);
  locate_refusal();
  measure();
  pthread_mutex_unlock(&lock);
  stage = count ? PUBLISHED : UNWANTED;
  resume(saved);
}
