#include "memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void *map(void *address, size_t bytes, int protection, int flags, int fd, uint64_t offset) {
  long result = syscall(SYS_mmap, address, bytes, protection, flags, fd, offset);
  return result == -1 ? NULL : (void *)result;
}

/* Not getauxval(), which reads the top of the stack, and that may be protected. */
size_t page_bytes(void) { return (size_t)getpagesize(); }

size_t page_round_up(size_t bytes) { return (bytes + page_bytes() - 1) & ~(page_bytes() - 1); }

void *memory_allocate(size_t bytes) {
  return map(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
             0);
}

void memory_release(void *memory, size_t bytes) {
  if (memory)
    syscall(SYS_munmap, memory, bytes);
}

void *memory_undumped(void *memory, size_t bytes) {
  if (memory)
    syscall(SYS_madvise, memory, bytes, MADV_DONTDUMP);
  return memory;
}

void *memory_allocate_stack(size_t bytes, size_t dumped) {
  char *stack = memory_allocate(bytes);
  if (stack)
    syscall(SYS_madvise, stack, bytes, MADV_NOHUGEPAGE);
  return bytes > dumped ? memory_undumped(stack, bytes - dumped) : stack;
}

void *memory_reserve(size_t bytes) {
  void *reserved = map(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory_undumped(reserved, bytes);
}

bool memory_commit(void *reserved, size_t bytes) {
  return syscall(SYS_mprotect, reserved, page_round_up(bytes), PROT_READ | PROT_WRITE) == 0;
}

bool memory_map_file(void *reserved, size_t bytes, int fd, uint64_t offset) {
  return map(reserved, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, offset) != NULL;
}

void *memory_map_copy(void *address, size_t bytes, int fd, uint64_t offset) {
  return map(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, offset);
}

bool memory_fetch(void *copy, uint64_t address, size_t bytes) {
  struct iovec into = {copy, bytes};
  struct iovec from = {(void *)address, bytes};
  return syscall(SYS_process_vm_readv, getpid(), &into, 1, &from, 1, 0) == (long)bytes;
}

bool scratch_grow(struct scratch *scratch, size_t bytes) {
  struct scratch larger = {.bytes = page_round_up(MAX(bytes, 2 * scratch->bytes))};
  larger.data = memory_allocate(larger.bytes);
  if (!larger.data)
    return false;
  if (scratch->data)
    memcpy(larger.data, scratch->data, scratch->bytes);
  scratch_release(scratch);
  *scratch = larger;
  return true;
}

void scratch_release(struct scratch *scratch) {
  memory_release(scratch->data, scratch->bytes);
  *scratch = (struct scratch){0};
}
