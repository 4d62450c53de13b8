#include "check/checksum.h"

#include "base/memory.h"
#include "check/vector_sum.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WINDOW_BYTES = 1 << 16 };

/* Folding the whole product lets each bit of the word reach all others. */
static inline uint64_t sum_word(uint64_t sum, uint64_t word) {
  unsigned __int128 product = (unsigned __int128)(sum + word) * 0x9e3779b97f4a7c15U;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t sum_short(uint64_t sum, const char *data, size_t bytes) {
  uint64_t word = 0;
  uint32_t half = 0;
  for (; bytes >= sizeof word; bytes -= sizeof word, data += sizeof word) {
    memcpy(&word, data, sizeof word);
    sum = sum_word(sum, word);
  }
  if (LIKELY(!bytes))
    return sum;
  if (bytes >= sizeof half)
    memcpy(&half, data + (bytes -= sizeof half), sizeof half);
  for (word = half; bytes;)
    word = word << 8 | (unsigned char)data[--bytes];
  return sum_word(sum, word);
}

static inline uint64_t sum_bytes(uint64_t sum, const char *data, size_t bytes) {
  size_t rest = bytes % STEP_BYTES;
  if (bytes != rest)
    sum = sum_long(sum, data, bytes / STEP_BYTES);
  return sum_short(sum, data + bytes - rest, rest);
}

bool checksum_is_short(int64_t bytes) { return bytes < STEP_BYTES; }

uint64_t checksum_of_short(const char *data, size_t bytes) {
  if (bytes == sizeof(double)) /* which then takes no loop */
    return sum_short(0, data, sizeof(double));
  return sum_short(0, data, bytes);
}

/* A buffer's sum is that of its parts in any order, each started from its own place. A part is a
 * block, or as much of one as fits the window, so that both ways of reading give one sum. */

struct total {
  int64_t origin; /* the buffer's first byte */
  uint64_t sum;
};

/* The place is scrambled, or two parts could trade values that differ by their distance. */
static inline uint64_t sum_part(int64_t place, const char *data, size_t bytes) {
  return sum_bytes((uint64_t)place * 0xff51afd7ed558ccdU, data, bytes);
}

static inline uint64_t sum_blocks(const struct mpidbg_run *run, int64_t origin, size_t length) {
  uint64_t sum = 0;
  for (int64_t left = run->count, at = run->offset, stride = run->stride; left--; at += stride)
    sum += sum_part(at - origin, (const char *)at, length);
  return sum;
}

/* It turns round each time, so that it starts with what the cache still has of the last. */
static uint64_t sum_long_blocks(const struct mpidbg_run *run, int64_t origin) {
  static bool is_backwards;
  uint64_t sum = 0;
  int64_t parts = (run->length - 1) / WINDOW_BYTES + 1;
  is_backwards = !is_backwards;
  for (int64_t block = 0; block < run->count; block++)
    for (int64_t i = 0; i < parts; i++) {
      int64_t start = (is_backwards ? parts - 1 - i : i) * WINDOW_BYTES;
      int64_t at = run->offset + block * run->stride + start;
      sum += sum_part(at - origin, (const char *)at, MIN(run->length - start, WINDOW_BYTES));
    }
  return sum;
}

static __attribute__((flatten)) bool sum_run(const struct mpidbg_run *run, void *context) {
  struct total *total = context;
  if (run->length == sizeof(double)) /* a column has a loop of its own */
    total->sum += sum_blocks(run, total->origin, sizeof(double));
  else if (run->length == sizeof(float))
    total->sum += sum_blocks(run, total->origin, sizeof(float));
  else if (run->length <= WINDOW_BYTES)
    total->sum += sum_blocks(run, total->origin, run->length);
  else
    total->sum += sum_long_blocks(run, total->origin);
  return false;
}

static __attribute__((noinline)) uint64_t sum_long_piece(int64_t origin, int64_t start,
                                                         int64_t bytes) {
  struct total total = {origin, 0};
  sum_run(&(struct mpidbg_run){start, bytes, 0, 1, 0}, &total);
  return total.sum;
}

uint64_t checksum_of_piece(int64_t origin, int64_t start, int64_t bytes) {
  if (bytes == sizeof(double))
    return sum_part(start - origin, (const char *)start, sizeof(double));
  if (bytes == sizeof(float))
    return sum_part(start - origin, (const char *)start, sizeof(float));
  return sum_long_piece(origin, start, bytes);
}

/* A copy of some of the memory. There is one, since the lock is held. */
struct window {
  int64_t low, high;
  struct total total;
  bool unmapped;
  char bytes[WINDOW_BYTES];
};

static bool is_unmapped(int64_t address) {
  unsigned char resident = 0;
  return syscall(SYS_mincore, address & -(int64_t)page_bytes(), 1, &resident) && errno == ENOMEM;
}

/* Copies what it can of [low, high). False if that falls short of `needed`. */
static bool slide(struct window *window, int64_t low, int64_t needed, int64_t high) {
  struct iovec into = {window->bytes, MIN(high - low, WINDOW_BYTES)};
  struct iovec from = {(void *)low, into.iov_len};
  long copied = syscall(SYS_process_vm_readv, getpid(), &into, 1, &from, 1, 0);
  window->low = low;
  window->high = low + MAX(copied, 0);
  window->unmapped = window->high < needed && is_unmapped(window->high);
  return window->high >= needed;
}

static bool sum_run_carefully(const struct mpidbg_run *run, void *context) {
  struct window *window = context;
  for (int64_t block = 0; block < run->count; block++) {
    int64_t at = run->offset + block * run->stride;
    for (int64_t end = at + run->length, next; at < end; at = next) {
      next = MIN(end, at + WINDOW_BYTES);
      if ((at < window->low || next > window->high) &&
          !slide(window, at, next, run->stride < WINDOW_BYTES / 4 ? run_end(run) : end))
        return true;
      window->total.sum +=
          sum_part(at - window->total.origin, window->bytes + (at - window->low), next - at);
    }
  }
  return false;
}

static __attribute__((noinline)) enum reading sum_runs(const struct footprint *footprint,
                                                       bool plain, uint64_t *sum) {
  static struct window window;
  struct total total = {footprint->low, 0};
  if (LIKELY(plain)) {
    footprint_visit(footprint, footprint->low, footprint->high, sum_run, &total);
    *sum = total.sum;
    return READ_ALL;
  }
  int saved_errno = errno;
  window.low = window.high = 0;
  window.total = total;
  bool refused =
      footprint_visit(footprint, footprint->low, footprint->high, sum_run_carefully, &window);
  *sum = window.total.sum;
  errno = saved_errno;
  if (!refused)
    return READ_ALL;
  return window.unmapped ? READ_UNMAPPED : READ_REFUSED;
}

enum reading checksum(const struct footprint *footprint, bool plain, uint64_t *sum) {
  if (UNLIKELY(!plain || !footprint_is_dense(footprint) || footprint->single.length > WINDOW_BYTES))
    return sum_runs(footprint, plain, sum);
  *sum = sum_part(0, (const char *)footprint->low, footprint->single.length);
  return READ_ALL;
}
