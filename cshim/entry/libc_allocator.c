/* Each entry point describes its call to allocate(), the one hook: a guard, release() of the old
 * block, the real call, and record() of the new one. free() is the first half of that. All of it is
 * inlined, so an entry point keeps only its own case.
 *
 * operator new and MPI_Alloc_mem need no wrapper, since they get their memory from these.
 */
#include "entry/libc_allocator.h"

#include "base/job.h"
#include "base/memory.h"
#include "base/next_symbol.h"
#include "base/options.h"
#include "base/process.h"
#include "check/freed_buffer.h"
#include "heap/allocator.h"
#include "heap/bootstrap.h"
#include "heap/bypass.h"
#include "heap/fenced_allocator.h"
#include "heap/leak_sanitizer.h"
#include "heap/redzone.h"
#include "numbers/unset.h"
#include "record/allocations.h"
#include "record/python_arenas.h"
#include "watch/tails.h"
#include "watch/watch.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))
#define CALLER __builtin_return_address(0)

struct allocation {
  enum { MALLOC, CALLOC, REALLOC, MEMALIGN, ALIGNED_ALLOC, POSIX_MEMALIGN, VALLOC } function;
  size_t bytes;
  size_t alignment;
  void *old;     /* of realloc() */
  void **result; /* of posix_memalign(), like the next */
  int *error;
};

/* What the hook does for each block. These are set once, before main(). */
static bool is_on;
static bool tracks;     /* notes it in heap/blocks.h, and may sample it */
static bool fills;      /* see numbers/unset.h */
static bool has_extras; /* does more than track it */

static struct bootstrap bootstrap;

INLINED void *call_allocator(struct allocation call, size_t bytes) {
  switch (call.function) {
  case MALLOC:
    return allocator.malloc(bytes);
  case CALLOC:
    return allocator.calloc(1, bytes);
  case REALLOC:
    return allocator.realloc(call.old, bytes);
  case MEMALIGN:
    return allocator.memalign(call.alignment, bytes);
  case ALIGNED_ALLOC:
    return allocator.aligned_alloc(call.alignment, bytes);
  case VALLOC:
    return allocator.valloc(bytes);
  case POSIX_MEMALIGN:
    *call.error = allocator.posix_memalign(call.result, call.alignment, bytes);
  }
  return *call.error ? NULL : *call.result;
}

/* The program has got a block. `former` is as for allocation_sample(), and `stack` as for
 * redzone_add(). */
INLINED void record(void *block, size_t bytes, uint32_t former, void *caller,
                    const struct stack *stack) {
  if (tracks) {
    if (UNLIKELY(allocation_is_due(bytes)))
      allocation_sample(block, bytes, former, caller);
    block_note(block, bytes);
  }
  if (LIKELY(!has_extras))
    return;
  leak_sanitizer_spare(block, __builtin_frame_address(0));
  if (allocator.padding) {
    redzone_add(block, bytes, caller, stack);
    tail_add(block);
  }
}

struct released {
  size_t bytes;    /* as we knew them, or SIZE_MAX for a block without the padding of the others */
  uint32_t origin; /* of its sample, or 0 */
};

static __attribute__((noinline)) size_t release_padded(void *block, void *caller) {
  tail_remove(block);
  return redzone_remove(block, caller);
}

/* The program gives a block back. */
INLINED struct released release(void *block, enum mpidbg_observation_kind how) {
  size_t bytes = tracks ? block_look_up((uintptr_t)block, true) : 0;
  if (release_matters(block) && tracks)
    release_check(how, block, bytes ? bytes : heap_usable_bytes(block), CALLER);
  return (struct released){UNLIKELY(allocator.padding) ? release_padded(block, CALLER) : bytes,
                           UNLIKELY(sample_may_be(block)) ? allocation_release(block) : 0};
}

/* After the real call, which has returned `block`. */
INLINED void *settle(struct allocation call, void *block, struct released old, void *caller,
                     const struct stack *stack) {
  if (LIKELY(block)) {
    record(block, call.bytes, old.origin, caller, stack);
    return block;
  }
  if (old.bytes != SIZE_MAX)
    record(call.old, old.bytes, old.origin, caller, stack);
  if (call.bytes && (call.error ? *call.error : errno) == ENOMEM)
    allocation_refused(call.bytes, caller);
  return NULL;
}

INLINED size_t with_padding(size_t bytes) {
  return MAX(bytes + allocator.padding, bytes); /* too large a size stays so */
}

/* What to make of a wrong alignment is for the allocator to say. */
static bool is_valid(struct allocation call) {
  size_t least = call.function == POSIX_MEMALIGN ? sizeof(void *) : call.function == ALIGNED_ALLOC;
  return call.alignment >= least && !(call.alignment & (call.alignment - 1));
}

/* The real call and settle(), once there are fences. */
static __attribute__((noinline)) void *allocate_fenced(struct allocation call, struct released old,
                                                       void *caller) {
  int saved_errno = errno;
  watch_trace_again();
  struct stack stack;
  stack_take(&stack, (uintptr_t)caller);
  errno = saved_errno;
  struct block_request request = {
      .bytes = call.bytes,
      .alignment = call.function == VALLOC ? page_bytes() : call.alignment,
      .is_zeroed = call.function == CALLOC,
      .old = call.old,
      .old_bytes = call.old && old.bytes == SIZE_MAX ? heap_usable_bytes(call.old) : old.bytes,
      .stack = &stack};
  void *block = NULL;
  if (!is_valid(call) || !fenced_allocate(request, &block)) {
    block = call_allocator(call, with_padding(call.bytes));
  } else if (call.function == POSIX_MEMALIGN) {
    *call.result = block;
    *call.error = 0;
  }
  leak_sanitizer_spare(block, (void *const[]){NULL, caller}); /* which our own frame lacks */
  return settle(call, block, old, caller, &stack);
}

/* All that realloc() keeps, unless the size that we knew is plainly this block's. */
static size_t bytes_in_use(struct released old, size_t usable) {
  size_t most_slack = allocator.padding + MAX(4 * sizeof(size_t), usable / 32);
  return old.bytes && old.bytes <= usable && usable - old.bytes < most_slack ? old.bytes : usable;
}

INLINED void *allocate(struct allocation call) {
  if (UNLIKELY(!is_on)) {
    if (allocator_is_ready())
      return call_allocator(call, call.bytes);
    return call.function >= MEMALIGN ? NULL : bootstrap_allocate(&bootstrap, call.bytes);
  }
  size_t usable = UNLIKELY(fills) && call.old ? heap_usable_bytes(call.old) : 0;
  struct released old =
      call.old ? release(call.old, MPIDBG_OBSERVED_REALLOCATED) : (struct released){SIZE_MAX, 0};
  if (call.old && !call.bytes) {
    call.old = UNLIKELY(fences_are_on) ? fenced_release(call.old) : call.old;
    return call_allocator(call, 0); /* which frees it */
  }
  void *block =
      UNLIKELY(fences_are_on)
          ? allocate_fenced(call, old, CALLER)
          : settle(call, call_allocator(call, with_padding(call.bytes)), old, CALLER, NULL);
  if (UNLIKELY(fills) && block && call.function != CALLOC)
    unset_fill(block, bytes_in_use(old, usable), call.bytes, CALLER);
  return block;
}

static void *malloc_in_general(size_t bytes) {
  return allocate((struct allocation){MALLOC, .bytes = bytes});
}

static __attribute__((noinline)) void *finish_malloc(void *block, size_t bytes, void *caller) {
  return settle((struct allocation){MALLOC, .bytes = bytes}, block, (struct released){SIZE_MAX, 0},
                caller, NULL);
}

/* All that allocate() does for a small block that is no sample, with little on the stack. */
static void *malloc_tracking_only(size_t bytes) {
  void *block = allocator.malloc(bytes);
  if (UNLIKELY(bytes > bytes_to_sample || !block_note_quickly((uintptr_t)block, bytes)))
    return finish_malloc(block, bytes, CALLER);
  bytes_to_sample -= bytes;
  return block;
}

static __attribute__((noinline)) void free_in_general(void *block) {
  if (UNLIKELY(bootstrap_owns(&bootstrap, block)) || !allocator_is_ready())
    return;
  if (is_on && block)
    release(block, MPIDBG_OBSERVED_FREED);
  allocator.free(UNLIKELY(fences_are_on) ? fenced_release(block) : block);
}

/* All that release() does for a small block that is no sample and holds no buffer, without a frame
 * on the stack. */
static void free_tracking_only(void *block) {
  if (UNLIKELY(inflight_may_be_in(block) || sample_may_be(block) ||
               !block_forget_quickly((uintptr_t)block)))
    free_in_general(block);
  else
    allocator.free(block);
}

/* The two hottest are a single jump, which leaves no frame for tools that record who allocated. */
static void *(*malloc_route)(size_t) = malloc_in_general;
static void (*free_route)(void *) = free_in_general;

static bool wants_redzones(void) {
  /* AddressSanitizer and valgrind have red zones of their own. */
  return option_is_set(OPTION_REDZONES) && job_is_on() && heap_is_visible() &&
         !process_is_under_valgrind() && !any_symbol("__asan_init");
}

__attribute__((constructor(101))) void allocation_hook_init(void) {
  static bool is_done;
  if (is_done)
    return;
  is_done = true;
  allocator_identify();
  tracks = job_level() >= MPIDBG_LEVEL_CHECK && heap_is_visible();
  if (tracks) {
    allocations_init();
    python_arenas_init();
  }
  if (wants_redzones()) {
    redzones_init();
    allocator.padding = MPIDBG_PADDING;
  }
  /* valgrind knows by itself what is unset, and would take the pattern for a value. */
  fills = tracks && option_is_set(OPTION_UNINITIALIZED) && !process_is_under_valgrind();
  has_extras = leak_sanitizer_init() || allocator.padding || fills;
  is_on = tracks || allocator.padding;
  if (is_on && heap_is_glibcs())
    bypass_init(allocator.free, allocator.realloc);
  if (!is_on)
    malloc_route = allocator.malloc;
  else if (!has_extras)
    malloc_route = malloc_tracking_only;
  if (!allocator.padding && !bootstrap.used)
    free_route = tracks ? free_tracking_only : allocator.free;
}

EXPORT void *malloc(size_t bytes) { return malloc_route(bytes); }

EXPORT void free(void *block) { free_route(block); }

EXPORT void *calloc(size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes))
    return allocator_is_ready() ? allocator.calloc(count, size) : NULL;
  return allocate((struct allocation){CALLOC, .bytes = bytes});
}

static RARE void *leave_bootstrap(const void *old, size_t bytes) {
  void *block = malloc(bytes);
  if (block)
    memmove(block, old, MIN(bytes, bootstrap_bytes_from(&bootstrap, old)));
  return block;
}

EXPORT void *realloc(void *old, size_t bytes) {
  if (UNLIKELY(bootstrap_owns(&bootstrap, old)))
    return leave_bootstrap(old, bytes);
  return allocate((struct allocation){REALLOC, bytes, .old = old});
}

EXPORT void *memalign(size_t alignment, size_t bytes) {
  return allocate((struct allocation){MEMALIGN, bytes, .alignment = alignment});
}

EXPORT void *aligned_alloc(size_t alignment, size_t bytes) {
  return allocate((struct allocation){ALIGNED_ALLOC, bytes, .alignment = alignment});
}

EXPORT void *valloc(size_t bytes) { return allocate((struct allocation){VALLOC, .bytes = bytes}); }

EXPORT int posix_memalign(void **result, size_t alignment, size_t bytes) {
  int error = ENOMEM;
  allocate(
      (struct allocation){POSIX_MEMALIGN, bytes, alignment, .result = result, .error = &error});
  return error;
}

/* A program that asks for the slack may use it. */
EXPORT size_t malloc_usable_size(void *block) {
  size_t usable = allocator.padding ? redzone_size(block) : SIZE_MAX;
  if (usable != SIZE_MAX)
    return usable;
  usable = allocator_is_ready() ? heap_usable_bytes(block) : 0;
  if (tracks && block_look_up((uintptr_t)block, true))
    block_note(block, usable);
  return usable;
}
