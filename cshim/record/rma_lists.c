#include "record/rma_lists.h"

#include "comms/comm.h"

/* The first of each window and target, except the first of the whole list. So a program that turns
 * to one target at a time needs no map. */
static struct map by_target;

static uint64_t key_of(uint32_t window, int target) {
  return (uint64_t)window << 32 | (uint32_t)target;
}

static struct request_private **link_to(const struct request_private *request, uint32_t window) {
  return request->previous_rma ? &request->previous_rma->next_rma
                               : &comm_private(window)->first_rma;
}

struct request_private *rma_list_first(uint32_t window, int target) {
  struct request_private *head = comm_private(window)->first_rma;
  if (!head || head->target == target || target == MPI_ANY_SOURCE)
    return head;
  uint32_t index = map_get(&by_target, key_of(window, target));
  return index ? request_private(index) : NULL;
}

static __attribute__((noinline)) bool enter(const struct request_private *first, uint32_t window) {
  return map_put(&by_target, key_of(window, first->target), first->index);
}

static __attribute__((noinline)) void leave(const struct request_private *first, uint32_t window) {
  map_remove(&by_target, key_of(window, first->target), first->index);
}

bool rma_list_add(struct request_private *request, uint32_t window) {
  const struct mpidbg_arguments *arguments = &request->record->arguments;
  request->target =
      arguments->send.has & MPIDBG_HAS_PEER ? arguments->send.peer : arguments->recv.peer;
  struct request_private *head = comm_private(window)->first_rma;
  request->previous_rma = rma_list_first(window, request->target);
  if (head && !request->previous_rma && !enter(head, window))
    return false;
  request->in_window = true;
  request->next_rma = *link_to(request, window);
  *link_to(request, window) = request;
  if (request->next_rma)
    request->next_rma->previous_rma = request;
  return true;
}

__attribute__((noinline)) void rma_list_remove(struct request_private *request) {
  uint32_t window = id_index(request->record->arguments.comm);
  struct request_private *previous = request->previous_rma, *next = request->next_rma;
  bool has_heir = next && next->target == request->target;
  request->in_window = false;
  if (next)
    next->previous_rma = previous;
  *link_to(request, window) = next;
  if (!previous && next && !has_heir) {
    leave(next, window);
  } else if (previous && previous->target != request->target) {
    leave(request, window);
    if (has_heir)
      enter(next, window);
  }
}
