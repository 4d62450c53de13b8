#include "record/plan_making.h"

#include "comms/comm.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "stack/site_cache.h"

/* One of so many calls without a plan gets one that moves. A bucket has few of those. */
enum { MISSES_FOR_MOVING = 1024, MOVING_IN_BUCKET = 4 };
/* A loop with more calls than fit would otherwise make each plan just to lose it again. */
enum { REPEATS_FOR_EVICTION = 64 };

static void add_class(struct plan *plan, size_t place, uint64_t handle, uint64_t recorded) {
  if (level >= MPIDBG_LEVEL_CHECK && recorded) {
    plan->classes[place] = object_witness(handle, recorded);
    plan->has_classes = true;
  }
}

static void note_use(const struct plan *plan, uint64_t *first_plan) {
  if (!*first_plan)
    *first_plan = plan->serial;
}

/* False if the handle of one of its objects does not lead to that object. */
static bool add_objects(struct plan *plan) {
  const struct mpidbg_comm *comm = comm_at(plan->comm);
  const struct mpidbg_operand *send = &plan->arguments.send, *recv = &plan->arguments.recv;
  if (!plan->comm || comm->freed || plan->share.bytes < 0 ||
      (send->has & MPIDBG_HAS_DATA && !send->datatype) ||
      (recv->has & MPIDBG_HAS_DATA && !recv->datatype))
    return false;
  note_use(plan, &comm_private(plan->comm)->first_plan);
  for (size_t i = 0; i < PLAN_OBJECTS; i++)
    plan->classes[i] = witness_of_word(&plan->serial);
  add_class(plan, PLAN_COMM, comm->handle, comm->object_class);
  uint32_t ids[] = {operand_datatype(send), operand_datatype(recv), plan->share.datatype};
  for (size_t i = 0; i < COUNT_OF(ids); i++) {
    const struct mpidbg_datatype *datatype = datatype_at(id_index(ids[i]));
    if (!ids[i])
      continue;
    if (datatype->freed)
      return false;
    note_use(plan, &datatype_private(id_index(ids[i]))->first_plan);
    if (i <= MPIDBG_ROLE_RECV) /* describe_operand() checks no other */
      add_class(plan, i, datatype->handle, datatype->object_class);
  }
  return true;
}

static bool add_buffers(struct plan *plan, const struct call *call) {
  for (; plan->buffer_count < call->buffer_count; plan->buffer_count++) {
    const struct buffer_argument *argument = &call_buffers()[plan->buffer_count];
    plan->buffers[plan->buffer_count] = *argument;
    if (level < MPIDBG_LEVEL_CHECK)
      continue;
    if (!clearance_init(&plan->clearances[plan->buffer_count], argument))
      return false;
    if (!plan->moves)
      clearance_find_area(&plan->clearances[plan->buffer_count], argument,
                          call->traits & CALL_POSTS);
    plan->clearance_count++;
  }
  return true;
}

static bool is_current(const struct plan *plan) {
  for (unsigned i = 0; i < plan->clearance_count; i++)
    if (!clearance_is_current(&plan->clearances[i]))
      return false;
  return witness_holds_whole(&plan->stack);
}

static bool is_worth_trying(const struct call *call) {
  for (uint32_t i = 0; level >= MPIDBG_LEVEL_CHECK && i < call->buffer_count; i++)
    if (!call_buffers()[i].plain)
      return false;
  return true;
}

/* The addresses at which the checks would say the same of the call's one buffer. Often none. */
static struct range room_for(const struct call *call, const uint64_t *key, size_t words) {
  uint64_t address = key[0];
  for (size_t i = 1; i < words; i++)
    if (key[i] == address) /* that may be the buffer, and the first a parameter that MPI ignores */
      return (struct range){0};
  const struct mpidbg_operand *send = &call->record->arguments.send,
                              *recv = &call->record->arguments.recv;
  bool sends = send->has & MPIDBG_HAS_DATA, receives = recv->has & MPIDBG_HAS_DATA;
  if (call->traits & CALL_JOINS || sends == receives || (sends ? send : recv)->address != address ||
      call->buffer_count > 1)
    return (struct range){0};
  if (level < MPIDBG_LEVEL_CHECK || !call->buffer_count)
    return (struct range){0, INT64_MAX};
  struct range bounds = call_buffers()[0].bounds;
  const struct region *region = region_of(bounds.low);
  if (region->kind == REGION_STACK || (region->kind != REGION_HEAP && !region->name))
    return (struct range){0};
  return (struct range){(int64_t)address - (bounds.low - region->low),
                        (int64_t)address + (region->high - bounds.high) + 1};
}

static void thin_out_moving(struct plan *first) {
  unsigned seen = 0;
  for (struct plan *plan = first, *next; plan; plan = next) {
    next = plan->next;
    if (plan->moves && ++seen >= MOVING_IN_BUCKET)
      plan_drop(plan);
  }
}

static __attribute__((noinline)) void make(const struct call *call, const uint64_t *key,
                                           size_t words, bool moves) {
  struct plan *plan = plan_find(call, call->record->call, key, words, moves);
  struct witness stack = site_cache_witness();
  if ((plan && is_current(plan)) || !stack.word || !is_worth_trying(call))
    return;
  struct range room = moves ? room_for(call, key, words) : (struct range){0};
  if (moves && room.high - room.low <= 1)
    return;
  if (plan)
    plan_drop(plan);
  struct plan **bucket = plan_bucket(self.plans, plan_hash(call, key + moves, words - moves));
  if (moves)
    thin_out_moving(*bucket);
  plan = plan_add(&(struct plan){
      .pc = call->pc,
      .sp = (uintptr_t)call,
      .id = call->record->call,
      .site = call->record->site,
      .trace = call->trace,
      .stack = stack,
      .comm = call->comm,
      .arguments = call->record->arguments,
      .moves = moves,
      .room = room,
      .landmark = key[0],
      .bucket = bucket,
  });
  if (!plan)
    return;
  self.plans->has_moving |= moves;
  memcpy(plan->key, key, words * sizeof *key);
  if (call->traits & CALL_JOINS)
    plan->share = call->share;
  if (!add_objects(plan) || !add_buffers(plan, call))
    plan_drop(plan);
}

/* By its objects' ids too, as a datatype that is made for each step has the same handle each time.
 */
static bool comes_again(struct plan_cache *cache, uint64_t hash,
                        const struct mpidbg_arguments *arguments, bool displaces) {
  hash = hash_mix(hash, arguments->comm + ((uint64_t)operand_datatype(&arguments->send) << 11) +
                            ((uint64_t)operand_datatype(&arguments->recv) << 22));
  uint16_t *sighting = &cache->sightings[(hash >> 32) % PLAN_SIGHTINGS];
  uint16_t mark = hash >> 48 | 1;
  bool is_known = *sighting == mark;
  /* Two calls that took turns in one place would otherwise keep each other out for ever. */
  if (is_known || !*sighting || displaces)
    *sighting = is_known ? 0 : mark;
  return is_known;
}

void plan_forward(struct call *call, const uint64_t *key, size_t words) {
  on_call(call);
  if (!self.vetoes_plan && call->buffer_count <= PLAN_BUFFERS &&
      (LIKELY(self.plans) || (plans_are_on && plan_cache_take()))) {
    uint64_t chance = hash_mix(0, ++self.plans->misses);
    bool is_again = comes_again(self.plans, plan_hash(call, key, words), &call->record->arguments,
                                chance >> 63);
    if (is_again && (!plan_cache_is_full(self.plans) || chance % REPEATS_FOR_EVICTION == 0))
      make(call, key, words, false);
    else if ((chance >> 32) % MISSES_FOR_MOVING == 0)
      make(call, key, words, true);
  }
  call_publish(call);
}
