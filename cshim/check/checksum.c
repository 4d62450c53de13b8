#include "check/checksum.h"

#include "base/memory.h"
#include "check/vector_sum.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WINDOW_BYTES = 1 << 16 };

static inline uint64_t sum_short(uint64_t sum, const char *data, size_t bytes) {
  const char *end = data + bytes;
  for (uint64_t word; end - data >= (ptrdiff_t)sizeof word; data += sizeof word) {
    memcpy(&word, data, sizeof word);
    sum = (sum + word) * 0x9e3779b97f4a7c15U;
    sum = ROTATED(sum, 31);
  }
  uint64_t rest = 0;
  while (data != end)
    rest = rest << 8 | (unsigned char)*data++;
  return sum + rest;
}

static inline uint64_t sum_bytes(uint64_t sum, const char *data, size_t bytes) {
  size_t rest = bytes % STEP_BYTES;
  if (bytes != rest)
    sum = sum_long(sum, data, bytes / STEP_BYTES);
  return sum_short(sum, data + bytes - rest, rest);
}

bool checksum_is_short(int64_t bytes) { return bytes < STEP_BYTES; }

uint64_t checksum_of_short(const char *data, size_t bytes) { return sum_short(0, data, bytes); }

/* A long block is summed in parts that fit the window, so that both ways of reading give one sum.
 * Its parts may come in any order. */
static inline uint64_t sum_part(uint64_t sum, const struct mpidbg_run *run, int64_t address,
                                const char *data, size_t bytes) {
  if (LIKELY(run->length <= WINDOW_BYTES))
    return sum_bytes(sum * 0x100000001b3U, data, bytes);
  return sum + hash_strong(sum_bytes(0, data, bytes), address);
}

static bool sum_short_blocks(const struct mpidbg_run *run, void *context) {
  uint64_t sum = *(uint64_t *)context;
  const struct mpidbg_run own = *run;
  for (int64_t block = 0, at = own.offset; block < own.count; block++, at += own.stride)
    sum = sum_part(sum, &own, at, (const char *)at, own.length);
  *(uint64_t *)context = sum;
  return false;
}

/* It turns round each time, so that it starts with what the cache still has of the last. */
static bool sum_any_run(const struct mpidbg_run *run, void *context) {
  static bool is_backwards;
  if (run->length <= WINDOW_BYTES)
    return sum_short_blocks(run, context);
  uint64_t *sum = context;
  int64_t parts = (run->length - 1) / WINDOW_BYTES + 1;
  is_backwards = !is_backwards;
  for (int64_t block = 0; block < run->count; block++)
    for (int64_t i = 0; i < parts; i++) {
      int64_t start = (is_backwards ? parts - 1 - i : i) * WINDOW_BYTES;
      int64_t at = run->offset + block * run->stride + start;
      *sum = sum_part(*sum, run, at, (const char *)at, MIN(run->length - start, WINDOW_BYTES));
    }
  return false;
}

/* A copy of some of the memory. There is one, since the lock is held. */
struct window {
  int64_t low, high;
  uint64_t sum;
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
      window->sum = sum_part(window->sum, run, at, window->bytes + (at - window->low), next - at);
    }
  }
  return false;
}

static __attribute__((noinline)) enum reading sum_runs(const struct footprint *footprint,
                                                       bool plain, uint64_t *sum) {
  static struct window window;
  *sum = 0;
  if (LIKELY(plain)) {
    footprint_visit(footprint, footprint->low, footprint->high, sum_any_run, sum);
    return READ_ALL;
  }
  int saved_errno = errno;
  window.low = window.high = 0;
  window.sum = 0;
  bool refused =
      footprint_visit(footprint, footprint->low, footprint->high, sum_run_carefully, &window);
  *sum = window.sum;
  errno = saved_errno;
  if (!refused)
    return READ_ALL;
  return window.unmapped ? READ_UNMAPPED : READ_REFUSED;
}

enum reading checksum(const struct footprint *footprint, bool plain, uint64_t *sum) {
  if (UNLIKELY(!plain || !footprint_is_dense(footprint) || footprint->single.length > WINDOW_BYTES))
    return sum_runs(footprint, plain, sum);
  *sum = sum_bytes(0, (const char *)footprint->low, footprint->single.length);
  return READ_ALL;
}
