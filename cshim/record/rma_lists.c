#include "record/rma_lists.h"

#include "comms/comm.h"

static struct map by_target; /* the first of each window and target */

int rma_target(uint32_t request) {
  const struct mpidbg_arguments *arguments = &request_at(request)->arguments;
  return arguments->send.has & MPIDBG_HAS_PEER ? arguments->send.peer : arguments->recv.peer;
}

static uint64_t target_key(uint32_t window, int target) {
  return (uint64_t)window << 32 | (uint32_t)target;
}

static uint32_t *link_to(const struct request_private *own, uint32_t window) {
  return own->previous_rma ? &request_private(own->previous_rma)->next_rma
                           : &comm_private(window)->first_rma;
}

bool rma_list_add(uint32_t request, uint32_t window) {
  uint64_t key = target_key(window, rma_target(request));
  uint32_t next = map_get(&by_target, key);
  if (!map_put(&by_target, key, request))
    return false;
  struct request_private *own = request_private(request);
  own->in_window = true;
  own->next_rma = next ? next : comm_private(window)->first_rma;
  own->previous_rma = next ? request_private(next)->previous_rma : 0;
  *link_to(own, window) = request;
  if (own->next_rma)
    request_private(own->next_rma)->previous_rma = request;
  return true;
}

__attribute__((noinline)) void rma_list_remove(uint32_t request) {
  struct request_private *own = request_private(request);
  uint32_t window = id_index(request_at(request)->arguments.comm);
  uint64_t key = target_key(window, rma_target(request));
  own->in_window = false;
  if (own->next_rma)
    request_private(own->next_rma)->previous_rma = own->previous_rma;
  *link_to(own, window) = own->next_rma;
  if (map_get(&by_target, key) != request)
    return;
  map_remove(&by_target, key, request);
  if (own->next_rma && rma_target(own->next_rma) == rma_target(request))
    map_put(&by_target, key, own->next_rma);
}

uint32_t rma_list_first(uint32_t window, int target) {
  return target == MPI_ANY_SOURCE ? comm_private(window)->first_rma
                                  : map_get(&by_target, target_key(window, target));
}
