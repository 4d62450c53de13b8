#include "record/plan.h"

#include "base/memory.h"
#include "comms/comm.h"
#include "mpi/events.h"

enum { CAPACITY = PLAN_CHUNK * PLAN_CHUNKS };

static struct plan_cache *caches;
static struct plan *newest; /* of all threads */
static uint64_t plans_made;
static uint64_t first_with_user_op; /* a serial number, or 0 */
static uint32_t requests_kept, most_requests_kept = 4096;

static void destroy_request(struct request_private *request) {
  requests_kept -= request->plan != NULL;
  request_destroy(request);
}

__attribute__((noinline)) void plan_drop(struct plan *plan) {
  struct plan **link = plan->bucket;
  while (*link != plan)
    link = &(*link)->next;
  *link = plan->next;
  *(plan->newer ? &plan->newer->older : &newest) = plan->older;
  if (plan->older)
    plan->older->newer = plan->newer;
  plan->serial = 0;
  for (struct request_private *request; (request = plan->idle);) {
    plan->idle = request->next_idle;
    destroy_request(request);
  }
  for (unsigned i = 0; i < plan->clearance_count; i++)
    clearance_deinit(&plan->clearances[i]);
  plan->next = plan->cache->first_free;
  plan->cache->first_free = plan;
}

static struct plan *plan_at(const struct plan_cache *cache, uint32_t number) {
  return cache->chunks[number / PLAN_CHUNK] + number % PLAN_CHUNK;
}

static struct plan *take(struct plan_cache *cache) {
  if (!cache->first_free && cache->used < CAPACITY) {
    struct plan **chunk = &cache->chunks[cache->used / PLAN_CHUNK];
    if (!*chunk && !(*chunk = memory_allocate(PLAN_CHUNK * sizeof **chunk)))
      return NULL;
    return plan_at(cache, cache->used++);
  }
  struct plan *plan = cache->first_free;
  if (!plan)
    plan_drop(plan = plan_at(cache, cache->victim++ % CAPACITY));
  cache->first_free = plan->next;
  return plan;
}

bool plan_cache_is_full(const struct plan_cache *cache) {
  return !cache->first_free && cache->used == CAPACITY;
}

struct plan *plan_add(const struct plan *fresh) {
  struct plan *plan = take(self.plans);
  if (!plan)
    return NULL;
  *plan = *fresh;
  plan->successor = plan;
  plan->serial = ++plans_made;
  if (plan->arguments.op == MPIDBG_OP_USER && !first_with_user_op)
    first_with_user_op = plan->serial;
  plan->next = *plan->bucket;
  plan->older = newest;
  plan->cache = self.plans;
  if (newest)
    newest->newer = plan;
  return newest = *plan->bucket = plan;
}

/* Threads come and go, and leave their caches to the next. */
RARE struct plan_cache *plan_cache_take(void) {
  struct plan_cache *cache = caches;
  while (cache && cache->is_taken)
    cache = cache->next;
  if (!cache && (cache = memory_allocate(sizeof *cache))) {
    cache->next = caches;
    caches = cache;
  }
  if (cache)
    cache->is_taken = true;
  return self.plans = cache;
}

typedef bool plan_test(const struct plan *plan, uint32_t id);

/* Those from that serial number on. So an object that lives briefly costs no look at all plans. */
static RARE void drop_since(uint64_t serial, plan_test *test, uint32_t id) {
  for (struct plan *plan = newest, *older; plan && plan->serial >= serial; plan = older) {
    older = plan->older;
    if (!test || test(plan, id))
      plan_drop(plan);
  }
}

RARE void plans_drop_all(void) { drop_since(0, NULL, 0); }

RARE void plans_stop_keeping_requests(void) {
  if (most_requests_kept)
    plans_drop_all();
  most_requests_kept = 0;
}

static void make_room_for_request(void) {
  if (UNLIKELY(pool_is_full(&request_pool)))
    plans_stop_keeping_requests();
}

static __attribute__((noinline)) struct request_private *create_request(const struct call *call) {
  struct plan *plan = call->plan;
  make_room_for_request();
  struct request_private *request = request_create(call, plan->buffers, plan->buffer_count);
  unsigned listed = 0;
  for (struct buffer_private *buffer = request ? request->buffers : NULL; buffer;
       buffer = buffer->next)
    listed++;
  if (!request || !plan->serial || listed != plan->buffer_count ||
      requests_kept >= most_requests_kept)
    return request;
  struct buffer_private *buffer = request->buffers;
  for (unsigned i = 0; buffer && i < plan->clearance_count; i++, buffer = buffer->next) {
    buffer->clearance = plan->clearances[i];
    area_hold(buffer->clearance.area);
  }
  request->plan = plan;
  request->plan_serial = plan->serial;
  requests_kept++;
  return request;
}

struct request_private *plan_take_request(const struct call *call) {
  struct plan *plan = call->plan;
  if (UNLIKELY(!plan)) {
    make_room_for_request();
    return request_create(call, call_buffers(), call->buffer_count);
  }
  struct request_private *request = plan->idle;
  if (UNLIKELY(!request))
    return create_request(call);
  plan->idle = request->next_idle;
  if (UNLIKELY(plan->moves))
    request_move(request, plan->buffers);
  return request;
}

void plan_give_request(struct request_private *request) {
  struct plan *plan = request->plan;
  if (UNLIKELY(!plan || plan->serial != request->plan_serial)) {
    destroy_request(request);
    return;
  }
  request->next_idle = plan->idle;
  plan->idle = request;
}

static bool uses_comm(const struct plan *plan, uint32_t id) { return plan->arguments.comm == id; }

static bool uses_datatype(const struct plan *plan, uint32_t id) {
  return operand_datatype(&plan->arguments.send) == id ||
         operand_datatype(&plan->arguments.recv) == id || plan->share.datatype == id;
}

static bool uses_op(const struct plan *plan, uint32_t op) { return plan->arguments.op == op; }

static bool is_own(const struct plan *plan, uint32_t unused) {
  (void)unused;
  return plan->cache == self.plans;
}

SUBSCRIBER(plan, on_comm_forgotten)(uint32_t comm) {
  if (comm_private(comm)->first_plan)
    drop_since(comm_private(comm)->first_plan, uses_comm, comm_at(comm)->id);
}

SUBSCRIBER(plan, on_datatype_forgotten)(uint32_t datatype) {
  if (datatype_private(datatype)->first_plan)
    drop_since(datatype_private(datatype)->first_plan, uses_datatype, datatype_at(datatype)->id);
}

SUBSCRIBER(plan, on_op_freed)(void) {
  if (first_with_user_op)
    drop_since(first_with_user_op, uses_op, MPIDBG_OP_USER);
  first_with_user_op = 0;
}

SUBSCRIBER(plan, on_finalize)(const struct call *call) {
  (void)call;
  plans_stop_keeping_requests(); /* so that their proxies can be freed */
}

SUBSCRIBER(plan, on_thread_ended)(void) {
  if (self.plans) {
    drop_since(0, is_own, 0);
    self.plans->is_taken = false;
  }
  self.plans = NULL;
  self.latest_plan = NULL;
}
