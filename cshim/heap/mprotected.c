#include "heap/mprotected.h"

#include "base/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BITS = 12, GROUP_BITS = 21, ZONE_BITS = 30, ROOT_BITS = 39, ADDRESS_BITS = 48 };
enum mark { ORDINARY, UNWRITABLE, EXECUTABLE };

struct zone {
  uint8_t groups[1 << (ZONE_BITS - GROUP_BITS)]; /* whether any of its pages ever had a mark */
  uint8_t pages[1 << (ZONE_BITS - PAGE_BITS)];
};

struct root {
  void *zones[1 << (ROOT_BITS - ZONE_BITS)];
};

/* In place of a zone or root that was protected as a whole, or found no memory. That is for good,
 * and only means that its buffers are read with care, and not watched. */
#define ALL_MARKED ((void *)1)

atomic_bool mprotect_was_called;

static void *roots[1 << (ADDRESS_BITS - ROOT_BITS)];

/* Makes it if `bytes` is given; SIZE_MAX stands for ALL_MARKED. */
static void *follow(void **link, size_t bytes) {
  void *known = __atomic_load_n(link, __ATOMIC_ACQUIRE);
  if (known || !bytes)
    return known;
  void *made = bytes == SIZE_MAX ? NULL : memory_undumped(memory_allocate(bytes), bytes);
  if (__atomic_compare_exchange_n(link, &known, made ? made : ALL_MARKED, false, __ATOMIC_ACQ_REL,
                                  __ATOMIC_ACQUIRE))
    return made ? made : ALL_MARKED;
  memory_release(made, bytes);
  return known;
}

static struct zone *zone_of(int64_t address, size_t bytes) {
  struct root *root =
      follow(&roots[(address >> ROOT_BITS) % COUNT_OF(roots)], bytes ? sizeof *root : 0);
  if (!root || root == ALL_MARKED)
    return (struct zone *)root;
  return follow(&root->zones[(address >> ZONE_BITS) % COUNT_OF(root->zones)], bytes);
}

static int64_t next_multiple(int64_t address, unsigned bits) {
  return ((address >> bits) + 1) << bits;
}

static uint8_t *group_of(struct zone *zone, int64_t address) {
  return &zone->groups[(address >> GROUP_BITS) % COUNT_OF(zone->groups)];
}

static uint8_t *mark_of(struct zone *zone, int64_t address) {
  return &zone->pages[(address >> PAGE_BITS) % COUNT_OF(zone->pages)];
}

static void set_marks(struct range range, enum mark mark) {
  for (int64_t at = range.low, end; at < range.high; at = end) {
    end = MIN(next_multiple(at, ZONE_BITS), range.high);
    size_t bytes = end - at == 1 << ZONE_BITS ? SIZE_MAX : sizeof(struct zone);
    struct zone *zone = zone_of(at, mark == ORDINARY ? 0 : bytes);
    if (!zone || zone == ALL_MARKED)
      continue;
    if (mark != ORDINARY)
      memset(group_of(zone, at), true, group_of(zone, end - 1) - group_of(zone, at) + 1);
    memset(mark_of(zone, at), mark, (end - at) >> PAGE_BITS);
  }
  atomic_thread_fence(memory_order_seq_cst);
}

/* The kernel tries an atomic write that changes nothing, and fails where the program would fault.
 */
static bool is_writable(int64_t page) {
  static int nobody_waits;
  int saved_errno = errno;
  long result = syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0L, page,
                        FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 1));
  errno = saved_errno;
  return result >= 0;
}

/* Memory is also unmapped and mapped anew where we do not see it, as by free() and malloc(). The
 * mark goes first, or this could wipe out that of an mprotect() on another thread. */
static bool erase_if_stale(uint8_t *mark, int64_t page) {
  uint8_t expected = UNWRITABLE;
  if (!__atomic_compare_exchange_n(mark, &expected, ORDINARY, false, __ATOMIC_SEQ_CST,
                                   __ATOMIC_SEQ_CST))
    return expected == ORDINARY;
  if (is_writable(page))
    return true;
  __atomic_store_n(mark, UNWRITABLE, __ATOMIC_SEQ_CST);
  return false;
}

__attribute__((noinline)) bool mprotected_none_in(int64_t low, int64_t high) {
  for (int64_t at = low >> PAGE_BITS << PAGE_BITS; at < high;) {
    struct zone *zone = zone_of(at, 0);
    if (zone == ALL_MARKED)
      return false;
    if (!zone || !__atomic_load_n(group_of(zone, at), __ATOMIC_RELAXED)) {
      at = next_multiple(at, zone ? GROUP_BITS : ZONE_BITS);
      continue;
    }
    for (int64_t end = MIN(high, next_multiple(at, GROUP_BITS)); at < end; at += 1 << PAGE_BITS)
      if (__atomic_load_n(mark_of(zone, at), __ATOMIC_RELAXED) &&
          !erase_if_stale(mark_of(zone, at), at))
        return false;
  }
  return true;
}

bool mprotected_can_note(const void *address, size_t bytes) {
  return !(((uintptr_t)address | bytes) >> ADDRESS_BITS || (uintptr_t)address % page_bytes());
}

void mprotected_note(struct range pages, int protection) {
  int saved_errno = errno;
  if (protection == (PROT_READ | PROT_WRITE)) {
    set_marks(pages, ORDINARY);
  } else {
    atomic_store(&mprotect_was_called, true);
    set_marks(pages, protection & PROT_WRITE ? EXECUTABLE : UNWRITABLE);
  }
  errno = saved_errno;
}
