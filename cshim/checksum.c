#include "checksum.h"

#include "vector_sum.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WINDOW_BYTES = 1 << 16 };

static inline uint64_t sum_bytes(uint64_t sum, const char *data, size_t bytes) {
  if (bytes >= STEP_BYTES) {
    sum = sum_long(sum, data, bytes / STEP_BYTES);
    data += bytes - bytes % STEP_BYTES;
    bytes %= STEP_BYTES;
  }
  for (uint64_t word; bytes >= sizeof word; bytes -= sizeof word, data += sizeof word) {
    memcpy(&word, data, sizeof word);
    sum = hash_mix(sum, word);
  }
  uint64_t rest = 0;
  while (bytes--)
    rest = rest << 8 | (unsigned char)*data++;
  return sum + rest;
}

static bool sum_run(const struct mpidbg_run *run, void *context) {
  uint64_t sum = *(uint64_t *)context;
  for (int64_t block = 0; block < run->count; block++)
    sum = sum_bytes(sum * 0x100000001b3U, (const char *)(run->offset + block * run->stride),
                    run->length);
  *(uint64_t *)context = sum;
  return false;
}

/* A copy of some of the memory. There is one, since the lock is held. */
struct window {
  int64_t low, high;
  uint64_t sum;
  char bytes[WINDOW_BYTES];
};

static bool slide(struct window *window, int64_t low, int64_t high) {
  struct iovec into = {window->bytes, MIN(high - low, WINDOW_BYTES)};
  struct iovec from = {(void *)low, into.iov_len};
  long copied = syscall(SYS_process_vm_readv, getpid(), &into, 1, &from, 1, 0);
  window->low = low;
  window->high = low + MAX(copied, 0);
  return copied > 0;
}

static bool sum_run_carefully(const struct mpidbg_run *run, void *context) {
  struct window *window = context;
  for (int64_t block = 0; block < run->count; block++) {
    int64_t at = run->offset + block * run->stride;
    for (int64_t end = at + run->length; at < end;) {
      bool inside = at >= window->low && at < window->high;
      if (!inside && !slide(window, at, run->stride < WINDOW_BYTES / 4 ? run_end(run) : end))
        return true;
      int64_t bytes = MIN(end, window->high) - at;
      window->sum = sum_bytes(hash_mix(window->sum, 1), window->bytes + (at - window->low), bytes);
      at += bytes;
    }
  }
  return false;
}

static __attribute__((noinline)) bool sum_runs(const struct footprint *footprint, bool plain,
                                               uint64_t *sum) {
  static struct window window;
  *sum = 0;
  if (LIKELY(plain))
    return !footprint_visit(footprint, footprint->low, footprint->high, sum_run, sum);
  window.low = window.high = 0;
  window.sum = 0;
  bool refused =
      footprint_visit(footprint, footprint->low, footprint->high, sum_run_carefully, &window);
  *sum = window.sum;
  return !refused;
}

bool checksum(const struct footprint *footprint, bool plain, uint64_t *sum) {
  if (UNLIKELY(!plain || !footprint_is_dense(footprint)))
    return sum_runs(footprint, plain, sum);
  *sum = sum_bytes(0, (const char *)footprint->low, footprint->single.length);
  return true;
}
