#include "heap/allocator.h"

#include "base/job.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/process.h"
#include "check/freed_buffer.h"
#include "heap/bypass.h"
#include "heap/redzone.h"
#include "stack/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

static struct {
  void *(*malloc)(size_t);
  void *(*calloc)(size_t, size_t);
  void *(*realloc)(void *, size_t);
  void *(*memalign)(size_t, size_t);
  void *(*aligned_alloc)(size_t, size_t);
  int (*posix_memalign)(void **, size_t, size_t);
  void *(*valloc)(size_t);
  size_t (*malloc_usable_size)(void *);
  void (*free)(void *); /* set last */
} next;

static void *malloc_at_first(size_t bytes);
static void *malloc_tracked(size_t bytes);
static void *malloc_in_any_case(size_t bytes);
static void free_tracked(void *block);
static void free_in_any_case(void *block);

/* The two hottest are a single jump, which leaves no frame for tools that record who allocated. */
static void *(*malloc_route)(size_t) = malloc_at_first;
static void (*free_route)(void *) = free_in_any_case;

static bool tracking;
static size_t padding;
static bool involved; /* either of those */
static bool knows_sizes;
static bool is_glibc;
static void (*ignore_leak)(const void *); /* LeakSanitizer's */
static struct range loader_code;

/* Serves dlsym() while it finds the real allocator, before which there is only one thread. */
static _Alignas(16) char early[4096];
static size_t early_used;

static bool same_object(const void *symbol, const void *other) {
  Dl_info first;
  Dl_info second;
  return dladdr(symbol, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

static __attribute__((noinline)) bool resolve(void) {
  static bool resolving;
  if (resolving)
    return false;
  resolving = true;
#define FIND(name) (next.name = dlsym(RTLD_NEXT, #name))
  FIND(malloc), FIND(calloc), FIND(realloc), FIND(memalign), FIND(aligned_alloc);
  FIND(posix_memalign), FIND(valloc), FIND(malloc_usable_size), FIND(free);
#undef FIND
  return true;
}

static inline bool ready(void) { return LIKELY(next.free) || resolve(); }

__attribute__((constructor(101))) void heap_start(void) {
  static bool started;
  if (started)
    return;
  started = true;
  ready();
  /* glibc's answer about another allocator's block would be garbage. */
  knows_sizes = same_object(next.malloc_usable_size, next.free);
  is_glibc = same_object(next.free, gnu_get_libc_version) && !process_is_under_valgrind();
  tracking = job_level() >= MPIDBG_LEVEL_CHECK && heap_is_visible();
  /* AddressSanitizer and valgrind have red zones of their own. */
  if (option_is_set(OPTION_REDZONES) && job_is_on() && heap_is_visible() &&
      !process_is_under_valgrind() && !dlsym(RTLD_DEFAULT, "__asan_init")) {
    redzones_init();
    padding = MPIDBG_PADDING;
  }
  const struct r_debug *loader = dlsym(RTLD_DEFAULT, "_r_debug"); /* which musl lacks */
  if (loader && (ignore_leak = dlsym(RTLD_DEFAULT, "__lsan_ignore_object")))
    loader_code = module_segment((const void *)loader->r_brk);
  dlerror();
  involved = tracking || padding;
  if (involved && is_glibc)
    bypass_init(next.free, next.realloc);
  malloc_route = next.malloc;
  if (involved)
    malloc_route = padding || ignore_leak ? malloc_in_any_case : malloc_tracked;
  if (!padding && !early_used)
    free_route = tracking ? free_tracked : next.free;
}

static bool leads_to(const char *name, const void *object) {
  void *symbol = dlsym(RTLD_DEFAULT, name);
  Dl_info found;
  const ElfW(Sym) *entry = NULL;
  if (!symbol)
    dlerror();
  /* A program that takes a function's address has a stub of that name, which leads on. */
  return !symbol || same_object(symbol, object) ||
         (dladdr1(symbol, &found, (void **)&entry, RTLD_DL_SYMENT) &&
          (!entry || entry->st_shndx == SHN_UNDEF));
}

bool heap_is_visible(void) { return knows_sizes && leads_to("free", &next); }

bool heap_sees_delete(void) {
  void *delete = dlsym(RTLD_DEFAULT, "_ZdlPv");
  dlerror();
  return !delete || !same_object(delete, next.free);
}

bool heap_separates_blocks(void) { return is_glibc; }

size_t heap_usable_bytes(void *block) { return next.malloc_usable_size(block); }

bool heap_confirms(struct block block) {
  if (bypass_was_seen())
    return false;
  /* glibc's own function follows the size in the header, which may be any bytes by now. */
  size_t usable = is_glibc ? ((const size_t *)block.start)[-1] & ~(size_t)7
                           : next.malloc_usable_size((void *)block.start);
  size_t slack = page_bytes() + 64 + padding + (is_glibc ? 0 : block.bytes / 4);
  return usable >= block.bytes && usable - block.bytes <= slack;
}

static void *allocate_early(size_t bytes) {
  if (bytes > sizeof early - early_used)
    return NULL;
  void *block = early + early_used;
  early_used += (bytes + 15) & ~(size_t)15;
  return block;
}

static bool is_early(const void *block) {
  return (uintptr_t)block - (uintptr_t)early < sizeof early;
}

#define CALLER __builtin_return_address(0)

/* What to ask the allocator for. A size that cannot be had stays one. */
static inline size_t padded(size_t bytes) {
  return bytes + padding < bytes ? bytes : bytes + padding;
}

/* LeakSanitizer takes us for the caller of malloc(). It needs a frame pointer to find the next one,
 * which a user's suppressions name, and it would have spared the loader's blocks. */
static __attribute__((noinline)) void spare_the_loaders(const void *block, void *const *frame) {
  if (block && (int64_t)frame[1] >= loader_code.low && (int64_t)frame[1] < loader_code.high)
    ignore_leak(block);
}

static inline __attribute__((always_inline)) void *noted(void *block, size_t bytes, void *pc) {
  if (UNLIKELY(ignore_leak))
    spare_the_loaders(block, __builtin_frame_address(0));
  if (tracking)
    block_note(block, bytes);
  if (UNLIKELY(padding) && block)
    redzone_add(block, bytes, pc);
  return block;
}

/* Returns the size that we knew for it, or SIZE_MAX for one that lacks the padding of others. */
static inline size_t give_up(enum mpidbg_observation_kind kind, void *block, void *pc) {
  size_t bytes = tracking ? block_look_up((uintptr_t)block, true) : 0;
  if (release_matters(block) && tracking && block)
    release_check(kind, block, bytes ? bytes : next.malloc_usable_size(block), pc);
  return UNLIKELY(padding) ? redzone_remove(block, pc) : bytes;
}

static void *malloc_at_first(size_t bytes) {
  return ready() ? next.malloc(bytes) : allocate_early(bytes);
}

static void *malloc_tracked(size_t bytes) {
  void *block = next.malloc(bytes);
  block_note(block, bytes);
  return block;
}

static void *malloc_in_any_case(size_t bytes) {
  return noted(next.malloc(padded(bytes)), bytes, CALLER);
}

EXPORT void *malloc(size_t bytes) { return malloc_route(bytes); }

EXPORT void *calloc(size_t count, size_t size) {
  size_t bytes;
  if (!ready())
    return allocate_early(count * size);
  if (__builtin_mul_overflow(count, size, &bytes))
    return next.calloc(count, size);
  return noted(next.calloc(1, padded(bytes)), bytes, CALLER);
}

static __attribute__((noinline)) void free_in_any_case(void *block) {
  if (UNLIKELY(is_early(block)) || !ready())
    return;
  if (involved)
    give_up(MPIDBG_OBSERVED_FREED, block, CALLER);
  next.free(block);
}

static void free_tracked(void *block) {
  if (UNLIKELY(inflight_may_be_in(block) || !block_forget_quickly((uintptr_t)block)))
    free_in_any_case(block);
  else
    next.free(block);
}

EXPORT void free(void *block) { free_route(block); }

EXPORT void *realloc(void *block, size_t bytes) {
  if (UNLIKELY(is_early(block)) || !ready()) {
    void *moved = malloc(bytes);
    if (moved && block)
      memcpy(moved, block, MIN(bytes, (size_t)(early + sizeof early - (char *)block)));
    return moved;
  }
  if (!involved)
    return next.realloc(block, bytes);
  size_t old_bytes = give_up(MPIDBG_OBSERVED_REALLOCATED, block, CALLER);
  if (block && !bytes)
    return next.realloc(block, 0);
  void *moved = next.realloc(block, padded(bytes));
  if (!moved && old_bytes != SIZE_MAX)
    noted(block, old_bytes, CALLER);
  return noted(moved, bytes, CALLER);
}

EXPORT void *memalign(size_t alignment, size_t bytes) {
  return ready() ? noted(next.memalign(alignment, padded(bytes)), bytes, CALLER) : NULL;
}

EXPORT void *aligned_alloc(size_t alignment, size_t bytes) {
  return ready() ? noted(next.aligned_alloc(alignment, padded(bytes)), bytes, CALLER) : NULL;
}

EXPORT void *valloc(size_t bytes) {
  return ready() ? noted(next.valloc(padded(bytes)), bytes, CALLER) : NULL;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes) {
  int error = ready() ? next.posix_memalign(block, alignment, padded(bytes)) : ENOMEM;
  if (!error)
    noted(*block, bytes, CALLER);
  return error;
}

/* A program that asks for the slack may use it. */
EXPORT size_t malloc_usable_size(void *block) {
  size_t usable = padding ? redzone_size(block) : SIZE_MAX;
  if (usable != SIZE_MAX)
    return usable;
  usable = ready() ? next.malloc_usable_size(block) : 0;
  if (tracking && block_look_up((uintptr_t)block, true))
    block_note(block, usable);
  return usable;
}
