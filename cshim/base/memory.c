#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Even an inaccessible mapping counts against the program's RLIMIT_AS, and against mlockall()'s
 * limit. So a large reservation is only a stretch of addresses far from all others, of which no
 * more is mapped than is used. Should something else be mapped there after all, it cannot grow. */
static struct reservation {
  char *start;
  size_t bytes, mapped;
} reservations[128];
static size_t reservation_count;

static struct reservation *reservation_around(const void *address) {
  for (size_t i = 0; i < reservation_count; i++)
    if ((uintptr_t)address - (uintptr_t)reservations[i].start < reservations[i].bytes)
      return &reservations[i];
  return NULL;
}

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
  struct reservation *reservation = reservation_around(memory);
  if (reservation && reservation->start == memory) {
    bytes = reservation->mapped;
    reservation->bytes = 0;
  }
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

static void *map_inaccessible(void *hint, size_t bytes) {
  void *mapped = map(hint, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (hint && mapped != hint) {
    if (mapped)
      syscall(SYS_munmap, mapped, bytes);
    errno = ENOMEM;
    return NULL;
  }
  return memory_undumped(mapped, bytes);
}

/* The kernel places mappings from the top of the address space, from two thirds, one third or one
 * sixth. PMIx takes the middle of the widest hole. At five sixteenths there is nobody. */
static char *first_distant_address(void) {
  enum { ALIGNMENT = 1 << 21 };
  uintptr_t top = getauxval(AT_RANDOM); /* which points into the first stack */
  return (char *)(top / 16 * 5 / ALIGNMENT * ALIGNMENT);
}

/* Maps the reservation around `address`, if there is one, up to the end of those bytes. */
static bool cover(const void *address, size_t bytes) {
  struct reservation *reservation = reservation_around(address);
  size_t needed =
      reservation ? page_round_up((const char *)address - reservation->start + bytes) : 0;
  if (!reservation || needed <= reservation->mapped)
    return true;
  if (needed > reservation->bytes ||
      !map_inaccessible(reservation->start + reservation->mapped, needed - reservation->mapped))
    return false;
  reservation->mapped = needed;
  return true;
}

void *memory_reserve(size_t bytes) {
  enum { LEAST_DISTANT_BYTES = 1 << 18 };
  static char *next;
  bytes = page_round_up(bytes);
  if (bytes >= LEAST_DISTANT_BYTES && reservation_count < COUNT_OF(reservations)) {
    char *start = next ? next : first_distant_address();
    /* ThreadSanitizer leaves no such place, and then the whole is mapped. */
    if (map_inaccessible(start, page_bytes())) {
      reservations[reservation_count++] = (struct reservation){start, bytes, page_bytes()};
      next = start + bytes + page_bytes();
      return start;
    }
  }
  return map_inaccessible(NULL, bytes);
}

bool memory_commit(void *reserved, size_t bytes) {
  if (!bytes)
    return true; /* QEMU 7.2 refuses an empty range */
  return cover(reserved, bytes) &&
         syscall(SYS_mprotect, reserved, page_round_up(bytes), PROT_READ | PROT_WRITE) == 0;
}

bool memory_map_file(void *reserved, size_t bytes, int fd, uint64_t offset) {
  return cover(reserved, bytes) &&
         map(reserved, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, offset);
}

void *memory_map_copy(void *address, size_t bytes, int fd, uint64_t offset) {
  return map(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, offset);
}

bool memory_replace(void *address, size_t bytes) {
  return map(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0);
}

bool memory_is_mapped(uint64_t address) {
  int saved_errno = errno;
  unsigned char is_resident = 0;
  bool is_mapped =
      !syscall(SYS_mincore, address - address % page_bytes(), 1, &is_resident) || errno != ENOMEM;
  errno = saved_errno;
  return is_mapped;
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
