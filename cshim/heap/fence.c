#include "heap/fence.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/state_file.h"
#include "heap/fence_share.h"
#include "signals/syscall_trap.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A fence splits a mapping in three, and a block with one takes up to three pages more. */
enum { ADDED_MAPPINGS = 2, ADDED_PAGES = 3 };
/* Parts of the kernel's limit on mappings, and of a limit on memory. */
enum { FENCES_SHARE = 8, MARGIN_SHARE = 32, MEMORY_SHARE = 128 };
enum { MOST_UNDER_A_LIMIT = 4 << 20 }; /* bytes, since a job may come near any limit */
enum { USUAL_MAPPINGS = 65530, LONGEST_CHANGE = 100000 /* ns */, MOST_YIELDS = 10000 };

struct fence {
  struct fenced block;
  size_t alignment;
  struct likeness likeness;
  enum { DOWN, UP, LOWERED, ABANDONED } state;
  uint32_t next_free;
  bool is_breached;
};

bool fences_are_on;

static struct fence *fences;
static uint64_t *pages; /* apart, for gdb */
static struct map by_start, by_page;
static uint32_t used, first_free, most;
static size_t chosen_bytes = SIZE_MAX;
static unsigned live, live_tails;
static atomic_bool allows_tails, is_stopped;
static _Atomic uint64_t generation;
static long mapping_limit, spare_mappings;
static struct mpidbg_fences early_counts, *counts = &early_counts;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL volatile bool has_lock;
static THREAD_LOCAL bool is_forking;

struct visit {
  bool was_trapping;
  int saved_errno;
};

/* Its holder may have faulted beside a watched buffer, and be waiting for the state's lock. */
static bool take_lock(void) {
  for (int yields = 0; self.locked && yields < MOST_YIELDS; yields++, sched_yield())
    if (pthread_mutex_trylock(&lock) == 0)
      return true;
  return !self.locked && pthread_mutex_lock(&lock) == 0;
}

static void restore(struct visit visit) {
  has_lock = false;
  syscall_trap_set(visit.was_trapping);
  errno = visit.saved_errno;
}

static bool enter(struct visit *visit) {
  if (!fences_are_on || has_lock)
    return false;
  *visit = (struct visit){syscall_trap_set(false), errno};
  has_lock = true;
  if (is_forking || take_lock())
    return true;
  restore(*visit);
  return false;
}

static void leave(struct visit visit) {
  if (!is_forking)
    pthread_mutex_unlock(&lock);
  restore(visit);
}

void fences_begin_fork(void) {
  pthread_mutex_lock(&lock);
  is_forking = true;
}

void fences_end_fork(bool is_child) {
  if (is_child) {
    counts = &early_counts; /* it shares the state file, and must not write to it */
    allows_tails = false;
  }
  is_forking = false;
  pthread_mutex_unlock(&lock);
}

static long read_mapping_limit(void) {
  char text[32] = "";
  int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
  long limit = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strtol(text, NULL, 10) : 0;
  if (fd >= 0)
    close(fd);
  return limit > 0 ? limit : USUAL_MAPPINGS;
}

void fences_start(void) {
  int saved_errno = errno;
  mapping_limit = read_mapping_limit();
  spare_mappings = mapping_limit / 2;
  fences = memory_allocate(MPIDBG_FENCES * sizeof *fences);
  pages = memory_allocate(MPIDBG_FENCES * sizeof *pages);
  most = fences && pages ? MIN(mapping_limit / FENCES_SHARE, MPIDBG_FENCES - 1) : 0;
  early_counts.pages = (uintptr_t)pages;
  if (option_is_set(OPTION_WATCH_SIZE)) {
    chosen_bytes = strtoull(option_value(OPTION_WATCH_SIZE), NULL, 10);
    share_without_limits();
  }
  fences_are_on = true;
  errno = saved_errno;
}

void fences_publish(void) {
  struct visit visit;
  if (enter(&visit)) {
    header->fences = early_counts;
    counts = &header->fences;
    leave(visit);
  }
}

void fences_allow_tails(bool are_allowed) { allows_tails = are_allowed; }

void fences_count_breach(enum mpidbg_breach cause) {
  __atomic_fetch_add(&counts->breaches[cause], 1, __ATOMIC_RELAXED);
}

static void breach(struct fence *fence, enum mpidbg_breach cause) {
  if (!fence->is_breached)
    fences_count_breach(cause);
  fence->is_breached = true;
}

/* Past our own mprotect(), which is for the program's calls. */
bool fence_protect_page(uintptr_t page, bool is_up) {
  int64_t since = share_now();
  long result = syscall(SYS_mprotect, page, page_bytes(), PROT_READ | (is_up ? 0 : PROT_WRITE));
  share_spend(share_now() - since, LONGEST_CHANGE);
  return result == 0;
}

static int64_t page_of(const struct fence *fence) {
  return (int64_t)(pages[fence - fences] & ~(uint64_t)MPIDBG_FENCE_HAS_TAIL);
}

static void change(struct fence *fence, unsigned state) {
  if (fence->state == ABANDONED || fence->state == state)
    return;
  if (fence->state == UP) {
    fence_protect_page(page_of(fence), false);
    generation += state != DOWN;
  } else if (state == UP && !fence_protect_page(page_of(fence), true)) {
    breach(fence, MPIDBG_BREACH_ROOM);
    state = ABANDONED;
  }
  fence->state = state;
}

static void abandon(struct fence *fence, enum mpidbg_breach cause) {
  breach(fence, cause);
  change(fence, ABANDONED);
}

#define FOR_EACH_FENCE(fence)                                                                      \
  for (struct fence * (fence) = fences + 1; (fence) <= fences + used; (fence)++)                   \
    if ((fence)->alignment)

static long count_mappings(void) {
  static char chunk[1 << 14];
  long lines = 0;
  /* Not through libc, where a thread could be cancelled. */
  long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  for (long got; fd >= 0 && (got = syscall(SYS_read, fd, chunk, sizeof chunk)) > 0;)
    while (got--)
      lines += chunk[got] == '\n';
  if (fd >= 0)
    syscall(SYS_close, fd);
  return lines;
}

/* Counting takes long, so it waits until the mappings could have come near the limit. */
static void allow_for_mappings(void) {
  long margin = mapping_limit / MARGIN_SHARE;
  if (!most || (spare_mappings -= ADDED_MAPPINGS) > 0)
    return;
  int64_t since = share_now();
  spare_mappings = mapping_limit - margin - count_mappings();
  share_spend(share_now() - since, INT64_MAX);
  if (spare_mappings >= margin)
    return;
  most = 0;
  FOR_EACH_FENCE(fence) abandon(fence, MPIDBG_BREACH_ROOM);
}

void fences_make_way_for_mapping(void) {
  struct visit visit;
  if (enter(&visit)) {
    allow_for_mappings();
    leave(visit);
  }
}

static uint64_t limit_on(int resource) {
  static struct rlimit limit; /* the stack may be protected */
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/* The program may set a limit at any time. */
static bool fits_limits(struct likeness likeness, size_t alignment) {
  uint64_t for_data = limit_on(RLIMIT_DATA);
  uint64_t for_all = limit_on(RLIMIT_AS);
  uint64_t limit = MIN(for_data, for_all);
  uint64_t each = MAX(alignment, ADDED_PAGES * page_bytes());
  return limit == RLIM_INFINITY ||
         share_has_room(likeness, live, MIN(limit / MEMORY_SHARE, MOST_UNDER_A_LIMIT) / each);
}

/* MPIDBG_BREACH_COUNT if nothing speaks against it. */
static enum mpidbg_breach objection(struct likeness likeness, size_t bytes, size_t alignment) {
  enum { LARGEST_BITS = 48, ALWAYS_ALIGNED = 1 << 16 };
  if (is_stopped)
    return MPIDBG_BREACH_MEMORY;
  if (!share_has_room(likeness, live, most) || (bytes | alignment) >> LARGEST_BITS ||
      alignment > MAX(bytes, ALWAYS_ALIGNED))
    return MPIDBG_BREACH_ROOM;
  if (!share_has_time(likeness))
    return MPIDBG_BREACH_COST;
  allow_for_mappings();
  return fits_limits(likeness, alignment) ? MPIDBG_BREACH_COUNT : MPIDBG_BREACH_ROOM;
}

static size_t grain_of(size_t alignment) { return MIN(alignment, page_bytes()); }

static uint32_t take(struct likeness likeness, size_t bytes, size_t alignment) {
  uint32_t index = first_free ? first_free : ++used;
  struct fence *fence = &fences[index];
  first_free = fence->next_free;
  *fence = (struct fence){{.bytes = bytes}, alignment, likeness, .state = DOWN};
  if (bytes % grain_of(alignment)) {
    /* gdb would take the trap that ends a step. */
    if (!allows_tails || header->control.debugger)
      breach(fence, MPIDBG_BREACH_SLACK);
    else if (!share_has_room(likeness, live_tails, MOST_TAILS))
      breach(fence, MPIDBG_BREACH_ROOM);
    else
      fence->block.has_tail = true;
  }
  live++;
  live_tails += fence->block.has_tail;
  share_take(likeness);
  return index;
}

static void give_back(uint32_t index) {
  struct fence *fence = &fences[index];
  live--;
  live_tails -= fence->block.has_tail;
  share_give_back(fence->likeness);
  *fence = (struct fence){.next_free = first_free};
  pages[index] = 0;
  first_free = index;
}

/* From the start of the block to its fence. */
static size_t head_of(const struct fence *fence) {
  size_t grain = grain_of(fence->alignment);
  size_t bytes = fence->block.bytes;
  return fence->block.has_tail ? bytes / grain * grain + page_bytes()
                               : (bytes + grain - 1) / grain * grain;
}

uint32_t fence_reserve(size_t bytes, size_t alignment, const struct stack *stack,
                       size_t *memory_bytes) {
  struct visit visit;
  if ((chosen_bytes != SIZE_MAX && bytes != chosen_bytes) || !enter(&visit))
    return 0;
  share_refill();
  counts->blocks++;
  struct likeness likeness = likeness_of(stack, bytes);
  enum mpidbg_breach cause = objection(likeness, bytes, alignment);
  uint32_t index = cause == MPIDBG_BREACH_COUNT ? take(likeness, bytes, alignment) : 0;
  if (index)
    *memory_bytes = MAX(alignment, page_bytes()) + head_of(&fences[index]) + page_bytes();
  else
    fences_count_breach(cause);
  leave(visit);
  return index;
}

static void hide(uint32_t index) {
  map_remove(&by_start, (uintptr_t)fences[index].block.start, index);
  map_remove(&by_page, page_of(&fences[index]), index);
}

static bool show(uint32_t index) {
  return map_put(&by_page, page_of(&fences[index]), index) &&
         map_put(&by_start, (uintptr_t)fences[index].block.start, index);
}

static char *start_in(const struct fence *fence, const char *memory) {
  uintptr_t low = (uintptr_t)memory;
  if (fence->alignment > page_bytes())
    return (char *)((low + fence->alignment - 1) & -fence->alignment);
  return (char *)page_round_up(low + head_of(fence)) - head_of(fence);
}

char *fence_place(uint32_t index, char *memory) {
  struct visit visit;
  if (!enter(&visit))
    return NULL;
  struct fence *fence = &fences[index];
  char *start = memory ? start_in(fence, memory) : NULL;
  fence->block.memory = memory;
  fence->block.start = start;
  pages[index] =
      ((uintptr_t)start + head_of(fence)) | (fence->block.has_tail ? MPIDBG_FENCE_HAS_TAIL : 0);
  if (!memory || !show(index)) {
    breach(fence, MPIDBG_BREACH_ROOM);
    hide(index);
    give_back(index);
    start = NULL;
  }
  leave(visit);
  return start;
}

/* Returns with the lock, unless it returns NULL. */
static struct fence *enter_at(const struct map *map, uintptr_t key, struct visit *visit) {
  if (!enter(visit))
    return NULL;
  uint32_t index = map_get(map, key);
  if (!index)
    leave(*visit);
  return index ? &fences[index] : NULL;
}

static bool change_at(const void *start, unsigned state) {
  struct visit visit;
  struct fence *fence = enter_at(&by_start, (uintptr_t)start, &visit);
  if (!fence)
    return false;
  change(fence, state);
  leave(visit);
  return true;
}

bool fence_raise(const void *start) { return change_at(start, UP); }

void fence_lower(const void *start) { change_at(start, LOWERED); }

void fence_abandon(const void *start) { change_at(start, ABANDONED); }

uint32_t fence_withdraw(const void *start, struct fenced *block) {
  struct visit visit;
  struct fence *fence = enter_at(&by_start, (uintptr_t)start, &visit);
  if (!fence)
    return 0;
  *block = fence->block;
  change(fence, DOWN);
  hide(fence - fences);
  leave(visit);
  return fence - fences;
}

void fence_discard(uint32_t index) {
  struct visit visit;
  if (enter(&visit)) {
    give_back(index);
    leave(visit);
  }
}

void fence_bring_back(uint32_t index) {
  struct visit visit;
  if (enter(&visit)) {
    show(index);
    leave(visit);
  }
}

static struct fenced look_up(const struct map *map, uintptr_t key, bool only_if_up) {
  struct visit visit;
  struct fence *fence = enter_at(map, key, &visit);
  struct fenced block = {0};
  if (!fence)
    return block;
  if (!only_if_up || fence->state == UP)
    block = fence->block;
  leave(visit);
  return block;
}

struct fenced fenced_at(const void *start) {
  return look_up(&by_start, (uintptr_t)start, false);
}

struct fenced fenced_behind(uintptr_t address) {
  return look_up(&by_page, address & -page_bytes(), true);
}

uint64_t fences_generation(void) { return generation; }

void fences_abandon_in(struct range range) {
  struct visit visit;
  if (!enter(&visit))
    return;
  if ((uint64_t)(range.high - range.low) / page_bytes() < used) {
    for (int64_t page = range.low; page < range.high; page += (int64_t)page_bytes())
      if (map_get(&by_page, page))
        abandon(&fences[map_get(&by_page, page)], MPIDBG_BREACH_MEMORY);
  } else {
    FOR_EACH_FENCE(fence) {
      if (page_of(fence) >= range.low && page_of(fence) < range.high)
        abandon(fence, MPIDBG_BREACH_MEMORY);
    }
  }
  leave(visit);
}

void fences_stop_making(void) { is_stopped = true; }
