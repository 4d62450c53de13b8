#include "heap/fenced_allocator.h"

#include "base/elf_imports.h"
#include "base/next_symbol.h"
#include "heap/allocator.h"
#include "heap/fence_share.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

enum { LEAST_ALIGNMENT = _Alignof(max_align_t) };

static THREAD_LOCAL bool is_overlooked;

void fenced_overlook_thread(bool is_on) { is_overlooked = is_on; }

/* MPI's own blocks keep to their red zones: there are many, and the kernel and devices use them. */
static uint32_t reserve(struct block_request request, size_t *memory_bytes) {
  if (self.call || self.is_mpi_thread || self.locked || self.paused || is_overlooked)
    return 0;
  return fence_reserve(request.bytes, MAX(request.alignment, LEAST_ALIGNMENT), request.stack,
                       memory_bytes);
}

static void *allocate_anew(struct block_request request) {
  size_t memory_bytes = 0;
  uint32_t fence = reserve(request, &memory_bytes);
  if (!fence)
    return NULL;
  int saved_errno = errno;
  char *memory =
      request.is_zeroed ? allocator.calloc(1, memory_bytes) : allocator.malloc(memory_bytes);
  char *start = fence_place(fence, memory);
  if (!start) {
    allocator.free(memory);
    errno = saved_errno; /* the block alone may yet fit */
  }
  return start;
}

static void move(char *to, const char *from, size_t bytes) {
  enum { SLOWEST = 2 }; /* nanoseconds for a byte */
  int64_t since = share_now();
  if (to != from)
    memmove(to, from, bytes);
  share_spend(share_now() - since, (int64_t)bytes * SLOWEST);
}

/* Within the allocator's own block, so that a large one is never there twice. */
static bool reallocate(struct block_request request, void **block) {
  struct fenced old = {request.old, request.old, .bytes = request.old_bytes};
  uint32_t old_fence = fence_withdraw(request.old, &old);
  size_t memory_bytes = 0;
  uint32_t fence = reserve(request, &memory_bytes);
  size_t offset = old.start - old.memory;
  size_t kept = MIN(old.bytes, request.bytes);
  int saved_errno = errno;
  char *memory = fence ? allocator.realloc(old.memory, MAX(memory_bytes, offset + kept)) : NULL;
  char *start = fence ? fence_place(fence, memory) : NULL;
  if (!memory) {
    errno = saved_errno;
    if (!old_fence)
      return false;
    size_t padded = MAX(request.bytes + allocator.padding, request.bytes);
    memory = allocator.realloc(old.memory, MAX(padded, offset + kept));
  }
  *block = start ? start : memory;
  if (memory)
    move(*block, memory + offset, kept);
  if (old_fence)
    (memory ? fence_discard : fence_bring_back)(old_fence);
  return true;
}

bool fenced_allocate(struct block_request request, void **block) {
  if (request.old)
    return reallocate(request, block);
  *block = allocate_anew(request);
  return *block;
}

void *fenced_release(void *block) {
  struct fenced fenced = {.memory = block};
  uint32_t fence = fence_withdraw(block, &fenced);
  if (fence)
    fence_discard(fence);
  return fenced.memory;
}

static bool is_other_entry(struct import import, void *unused) {
  (void)unused;
  return !strcmp(import.name, "__libc_free") || !strcmp(import.name, "__libc_realloc") ||
         !strcmp(import.name, "cfree");
}

static int stop_at_other_entry(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size;
  return imports_any(object, is_other_entry, unused);
}

void fenced_look_for_other_entries(void) {
  /* Other allocators have many, such as their own operator delete. */
  if (!heap_is_glibcs() || dl_iterate_phdr(stop_at_other_entry, NULL))
    fences_stop_making();
}

bool fenced_may_redirect(const char *name) {
  return fences_are_on &&
         (!strcmp(name, "free") || !strcmp(name, "realloc") || !strcmp(name, "malloc_usable_size"));
}

void *fenced_redirect_symbol(void *symbol) {
  if (symbol == allocator.free)
    return free;
  if (symbol == allocator.realloc)
    return realloc;
  return symbol == allocator.malloc_usable_size ? (void *)malloc_usable_size : symbol;
}

struct library {
  const struct dl_phdr_info *object;
  void *root;
};

static bool redirect_import(struct import import, void *context) {
  const struct library *library = context;
  void *found = fenced_may_redirect(import.name) ? symbol_in(library->root, import.name) : NULL;
  if (fenced_redirect_symbol(found) != found)
    import_rebind(library->object, import, fenced_redirect_symbol(found));
  return false;
}

void fenced_redirect_library(const struct dl_phdr_info *object, void *root) {
  if (fences_are_on)
    imports_any(object, redirect_import, &(struct library){object, root});
}
