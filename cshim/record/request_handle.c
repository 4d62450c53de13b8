#include "record/request_handle.h"

#include "base/memory.h"

enum { FIRST_SWEEP = 4096 };

static struct request_handle none;

struct request_handle *request_handles = &none;
struct map request_handle_numbers;

static struct scratch storage;
static uint32_t made, first_free, added_since_sweep;

/* Some kinds of request come from the heap, and may never have the same handle again. */
static void sweep(void) {
  for (uint32_t number = 1; number <= made; number++) {
    struct request_handle *handle = handle_at(number);
    if (handle->is_mpis && !handle->request) {
      map_remove(&request_handle_numbers, HANDLE_KEY(handle->given), number);
      *handle = (struct request_handle){.next = first_free};
      first_free = number;
    }
  }
  added_since_sweep = 0;
}

static uint32_t take(void) {
  if (++added_since_sweep > made / 2 + FIRST_SWEEP && !first_free)
    sweep();
  uint32_t number = first_free;
  if (number) {
    first_free = handle_at(number)->next;
    return number;
  }
  if (!scratch_reserve(&storage, (made + 2) * sizeof none))
    return 0;
  request_handles = storage.data;
  return ++made;
}

__attribute__((noinline)) uint32_t handle_add(MPI_Request given, bool is_proxy) {
  uint32_t number = take();
  if (!number)
    return 0;
  *handle_at(number) = (struct request_handle){NULL, given, given, 0, is_proxy, !is_proxy};
  return map_put(&request_handle_numbers, HANDLE_KEY(given), number) ? number : 0;
}
