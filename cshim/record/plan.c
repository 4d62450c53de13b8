#include "record/plan.h"

#include "base/memory.h"
#include "comms/comm.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "stack/python.h"
#include "stack/site_cache.h"

enum { BUCKET_BITS = 11, SIGHTINGS = 4096, CHUNK = 32, CHUNKS = 64, CAPACITY = CHUNK * CHUNKS };
enum { COMM = 2 };
/* One of so many calls that never came before gets a plan that moves. A bucket has few of those. */
enum { MISSES_FOR_MOVING = 1024, MOVING_IN_BUCKET = 4 };
enum { MOVES_FOR_LANDMARK = 512 };

struct plan_cache {
  struct plan *buckets[1 << BUCKET_BITS];
  /* Hashes of calls that have come once. Most that never come again then cost no plan. */
  uint16_t sightings[SIGHTINGS];
  struct plan *chunks[CHUNKS];
  struct plan *first_free;
  uint32_t used, victim;
  uint64_t misses;
  bool is_taken, has_moving;
  struct plan_cache *next; /* of all that were ever made */
};

static struct plan_cache *caches;
static struct plan *newest; /* of all threads */
static uint64_t plans_made;
static uint32_t requests_kept, most_requests_kept = 4096;

static inline uint64_t hash_of(const struct call *call, const uint64_t *key, size_t words) {
  return hash_words(key, words) +
         ((uintptr_t)call->trace + call->record->site) * 0xff51afd7ed558ccdU;
}

static inline struct plan **bucket_of(struct plan_cache *cache, uint64_t hash) {
  return &cache->buckets[hash >> (64 - BUCKET_BITS)];
}

static inline bool has_key(const struct plan *plan, const uint64_t *key, size_t first,
                           size_t words) {
#pragma GCC unroll 16
  for (size_t i = first; i < words; i++)
    if (UNLIKELY(plan->key[i] != key[i]))
      return false;
  return true;
}

/* A plan that moves is filed without the first word of its key, which is its buffer's address. */
static inline struct plan *find(const struct call *call, unsigned id, const uint64_t *key,
                                size_t words, bool moves) {
  struct plan *plan = *bucket_of(self.plans, hash_of(call, key + moves, words - moves));
  while (plan && UNLIKELY(plan->trace != call->trace || plan->site != call->record->site ||
                          plan->id != id || !has_key(plan, key, moves, words) ||
                          (moves && ((int64_t)key[0] < plan->room.low ||
                                     (int64_t)key[0] >= plan->room.high))))
    plan = plan->next;
  return plan;
}

static void destroy_request(struct request_private *request) {
  requests_kept -= request->plan != NULL;
  request_destroy(request);
}

static __attribute__((noinline)) void drop(struct plan *plan) {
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

static inline void shift(struct range *range, int64_t by) {
  *range = (struct range){range->low + by, range->high + by};
}

/* NULL if the line turns out to go round a few buffers, which do better with a plan each. */
static inline struct plan *move(struct plan *plan, uintptr_t address) {
  if (UNLIKELY(address == plan->landmark)) {
    drop(plan);
    return NULL;
  }
  if (UNLIKELY(++plan->moves_made % MOVES_FOR_LANDMARK == 0))
    plan->landmark = address;
  if (plan->clearance_count) {
    shift(&plan->buffers[0].bounds, (int64_t)(address - plan->key[0]));
    plan->clearances[0].bounds = plan->buffers[0].bounds;
  }
  plan->key[0] = plan->buffers[0].address = address;
  plan->arguments.send.address = plan->arguments.recv.address = address;
  return plan;
}

static inline bool is_only(unsigned traits, unsigned trait) {
  return (traits & (CALL_SENDS | CALL_RECEIVES)) == trait;
}

/* Whether the checks would find nothing. */
static inline bool passes(const struct plan *plan, unsigned traits) {
  if (LIKELY(plan->has_classes) &&
      !(witness_holds_whole(&plan->classes[COMM]) &&
        (is_only(traits, CALL_RECEIVES) || witness_holds_whole(&plan->classes[MPIDBG_ROLE_SEND])) &&
        (is_only(traits, CALL_SENDS) || witness_holds_whole(&plan->classes[MPIDBG_ROLE_RECV]))))
    return false;
  if (is_only(traits, CALL_SENDS) || is_only(traits, CALL_RECEIVES))
    return UNLIKELY(!plan->clearance_count) || LIKELY(clearance_holds(plan->clearances));
  for (unsigned i = 0; i < plan->clearance_count; i++)
    if (!clearance_holds(&plan->clearances[i]))
      return false;
  return true;
}

static inline void adopt(struct call *call, struct plan *plan, unsigned traits) {
  enum { SHARED = offsetof(struct mpidbg_arguments, send) };
  struct mpidbg_arguments *arguments = &call->record->arguments;
  call->plan = plan;
  call->comm = plan->comm;
  memcpy(arguments, &plan->arguments, SHARED);
  if (is_only(traits, CALL_RECEIVES))
    arguments->send.has = 0;
  else
    arguments->send = plan->arguments.send;
  if (is_only(traits, CALL_SENDS))
    arguments->recv.has = 0;
  else
    arguments->recv = plan->arguments.recv;
  if (traits & CALL_JOINS)
    call->share = plan->share;
}

bool plan_follow(struct call *call, unsigned id, unsigned traits, const uint64_t *key,
                 size_t words) {
  struct plan *plan = LIKELY(self.plans) ? find(call, id, key, words, false) : NULL;
  if (!plan && self.plans && self.plans->has_moving && (plan = find(call, id, key, words, true)))
    plan = move(plan, key[0]);
  if (!plan || !witness_holds_whole(&plan->stack) || !passes(plan, traits)) {
    self.vetoes_plan = false;
    return false;
  }
  adopt(call, plan, traits);
  if (self.latest_plan)
    self.latest_plan->successor = plan;
  if (!python_present) /* whose lines only call_begin() tells apart */
    self.latest_plan = plan;
  return true;
}

bool plan_follow_next(struct call *call, unsigned id, unsigned traits, const uint64_t *key,
                      size_t words) {
  if (UNLIKELY(!self.latest_plan))
    return false;
  struct plan *plan = self.latest_plan->successor;
  if (UNLIKELY(plan->pc != call->pc || !has_key(plan, key, 0, words) ||
               plan->sp != (uintptr_t)call || plan->id != id ||
               !witness_holds_whole(&plan->stack) ||
               trace_first_difference(plan->trace, (uintptr_t)call)))
    return false;
  state_lock();
  if (UNLIKELY(!plan->serial || !passes(plan, traits))) {
    state_unlock();
    return false;
  }
  self.latest_plan = plan;
  call->trace = plan->trace;
  call_begin_at(call, id, traits, plan->site);
  adopt(call, plan, traits);
  return true;
}

static struct plan *plan_at(const struct plan_cache *cache, uint32_t number) {
  return cache->chunks[number / CHUNK] + number % CHUNK;
}

static struct plan *take(struct plan_cache *cache) {
  if (!cache->first_free && cache->used < CAPACITY) {
    struct plan **chunk = &cache->chunks[cache->used / CHUNK];
    if (!*chunk && !(*chunk = memory_allocate(CHUNK * sizeof **chunk)))
      return NULL;
    return plan_at(cache, cache->used++);
  }
  struct plan *plan = cache->first_free;
  if (!plan)
    drop(plan = plan_at(cache, cache->victim++ % CAPACITY));
  cache->first_free = plan->next;
  return plan;
}

static uint32_t datatype_of(const struct mpidbg_operand *operand) {
  return operand->has & MPIDBG_HAS_DATA ? operand->datatype : 0;
}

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
  add_class(plan, COMM, comm->handle, comm->object_class);
  uint32_t ids[] = {datatype_of(send), datatype_of(recv), plan->share.datatype};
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
      drop(plan);
  }
}

static __attribute__((noinline)) void make(const struct call *call, const uint64_t *key,
                                           size_t words, bool moves) {
  struct plan *plan = find(call, call->record->call, key, words, moves);
  struct witness stack = site_cache_witness();
  if ((plan && is_current(plan)) || !stack.word || !is_worth_trying(call))
    return;
  struct range room = moves ? room_for(call, key, words) : (struct range){0};
  if (moves && room.high - room.low <= 1)
    return;
  if (plan)
    drop(plan);
  struct plan **bucket = bucket_of(self.plans, hash_of(call, key + moves, words - moves));
  if (moves)
    thin_out_moving(*bucket);
  if (!(plan = take(self.plans)))
    return;
  self.plans->has_moving |= moves;
  *plan = (struct plan){
      .pc = call->pc,
      .sp = (uintptr_t)call,
      .id = call->record->call,
      .site = call->record->site,
      .trace = call->trace,
      .stack = stack,
      .successor = plan,
      .next = *bucket,
      .comm = call->comm,
      .serial = ++plans_made,
      .arguments = call->record->arguments,
      .moves = moves,
      .room = room,
      .landmark = key[0],
      .bucket = bucket,
      .older = newest,
      .cache = self.plans,
  };
  if (newest)
    newest->newer = plan;
  newest = *bucket = plan;
  memcpy(plan->key, key, words * sizeof *key);
  if (call->traits & CALL_JOINS)
    plan->share = call->share;
  if (!add_objects(plan) || !add_buffers(plan, call))
    drop(plan);
}

/* Threads come and go, and leave their caches to the next. */
static RARE struct plan_cache *take_cache(void) {
  struct plan_cache *cache = caches;
  while (cache && cache->is_taken)
    cache = cache->next;
  if (!cache && (cache = memory_allocate(sizeof *cache))) {
    cache->next = caches;
    caches = cache;
  }
  if (cache)
    cache->is_taken = true;
  return cache;
}

/* By its objects' ids too, as a datatype that is made for each step has the same handle each time.
 */
static bool comes_again(struct plan_cache *cache, uint64_t hash,
                        const struct mpidbg_arguments *arguments, bool displaces) {
  hash = hash_mix(hash, arguments->comm + ((uint64_t)datatype_of(&arguments->send) << 11) +
                            ((uint64_t)datatype_of(&arguments->recv) << 22));
  uint16_t *sighting = &cache->sightings[(hash >> 32) % SIGHTINGS];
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
      (LIKELY(self.plans) || (plans_are_on && (self.plans = take_cache())))) {
    uint64_t chance = hash_mix(0, ++self.plans->misses);
    bool is_again =
        comes_again(self.plans, hash_of(call, key, words), &call->record->arguments, chance >> 63);
    if (is_again || chance % MISSES_FOR_MOVING == 0)
      make(call, key, words, !is_again);
  }
  call_publish(call);
}

typedef bool plan_test(const struct plan *plan, uint32_t id);

/* Those from that serial number on. So an object that lives briefly costs no look at all plans. */
static RARE void drop_since(uint64_t serial, plan_test *test, uint32_t id) {
  for (struct plan *plan = newest, *older; plan && plan->serial >= serial; plan = older) {
    older = plan->older;
    if (!test || test(plan, id))
      drop(plan);
  }
}

RARE void plans_stop_keeping_requests(void) {
  if (most_requests_kept)
    drop_since(0, NULL, 0);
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
  return datatype_of(&plan->arguments.send) == id || datatype_of(&plan->arguments.recv) == id ||
         plan->share.datatype == id;
}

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
