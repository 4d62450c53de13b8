#include "record/observation.h"

#include "base/texts.h"
#include "comms/comm.h"
#include "mpi/bypassed_calls.h"
#include "record/buffer.h"
#include "record/epoch_state.h"
#include "record/plan.h"
#include "record/request.h"
#include "stack/site.h"
#include "types/datatype.h"

enum { CAPACITY = 1 << 15 };
/* Parts of that: what one kind may take, and what is kept back for kinds that have few. */
enum { KIND_SHARE = 8, GIVEN_SHARE = 2, KEPT_SHARE = 8, RARE_SHARE = 512, COMMON_SHARE = 64 };

static struct pool pool;
static struct map by_sites, by_lines;
static uint32_t of_kind[UINT8_MAX];

void observations_init(void) {
  pool_init(&pool, MPIDBG_TABLE_OBSERVATIONS, sizeof(struct mpidbg_observation), sizeof(uint32_t),
            CAPACITY);
  /* Storage now, while there is some: an observation matters more than whatever fills the disk. */
  pool_extend(&pool, 0);
}

struct mpidbg_operation operation_of_request(uint32_t index, enum mpidbg_role role) {
  const struct mpidbg_request *request = request_at(index);
  return (struct mpidbg_operation){
      .call = request->call,
      .role = role,
      .request_flags = request->flags,
      .site = request_latest_site(request),
      .request = request->number,
      .arguments = request->arguments,
  };
}

struct mpidbg_operation operation_of_buffer(uint32_t buffer) {
  return operation_of_request(buffer_at(buffer)->request, buffer_at(buffer)->role);
}

struct mpidbg_operation operation_of_call(const struct call *call, enum mpidbg_role role) {
  const struct mpidbg_call *record = call->record;
  return (struct mpidbg_operation){
      .call = record->call, .role = role, .site = record->site, .arguments = record->arguments};
}

struct mpidbg_observation observation_of_buffer(enum mpidbg_observation_kind kind, uint32_t buffer,
                                                uint32_t site) {
  return (struct mpidbg_observation){.kind = kind,
                                     .site = site,
                                     .posted = operation_of_buffer(buffer),
                                     .current =
                                         window_idle_flush(request_at(buffer_at(buffer)->request))};
}

struct mpidbg_observation observation_of_call(enum mpidbg_observation_kind kind,
                                              const struct call *call, enum mpidbg_role role) {
  return (struct mpidbg_observation){
      .kind = kind, .site = call->record->site, .posted = operation_of_call(call, role)};
}

static struct mpidbg_observation *observation_at(uint32_t index) {
  return (struct mpidbg_observation *)pool.records + index;
}

static void for_each_name(const struct mpidbg_observation *seen, void (*for_comm)(uint32_t),
                          void (*for_datatype)(uint32_t)) {
  const struct mpidbg_arguments *both[] = {&seen->posted.arguments, &seen->current.arguments};
  for (size_t i = 0; i < COUNT_OF(both); i++) {
    for_comm(id_index(both[i]->comm));
    if (both[i]->send.has & MPIDBG_HAS_DATA)
      for_datatype(id_index(both[i]->send.datatype));
    if (both[i]->recv.has & MPIDBG_HAS_DATA)
      for_datatype(id_index(both[i]->recv.datatype));
  }
}

static void write_record(uint32_t index, struct mpidbg_observation next, uint64_t count) {
  struct mpidbg_observation *stored = observation_at(index);
  struct mpidbg_observation old = *stored;
  for_each_name(&next, comm_hold, datatype_hold);
  record_begin(&stored->sequence);
  next.sequence = stored->sequence;
  next.count = count;
  *stored = next;
  record_end(&stored->sequence);
  for_each_name(&old, comm_drop, datatype_drop);
}

struct key {
  uint32_t kind, role, site, posted_site;
};

/* `by_line` leaves out the callers. */
static struct key key_of(const struct mpidbg_observation *seen, bool by_line) {
  return (struct key){seen->kind, seen->posted.role, by_line ? site_line(seen->site) : seen->site,
                      by_line ? site_line(seen->posted.site) : seen->posted.site};
}

static uint64_t hash_of(struct key key) {
  return hash_mix((uint64_t)key.kind << 32 | key.role, (uint64_t)key.site << 32 | key.posted_site);
}

static bool has_sites(uint32_t index, const void *key) {
  struct key own = key_of(observation_at(index), false);
  return memcmp(&own, key, sizeof own) == 0;
}

static bool has_lines(uint32_t index, const void *key) {
  struct key own = key_of(observation_at(index), true);
  return memcmp(&own, key, sizeof own) == 0;
}

static uint32_t find(const struct mpidbg_observation *seen, bool by_line) {
  struct key key = key_of(seen, by_line);
  return map_find(by_line ? &by_lines : &by_sites, hash_of(key), by_line ? has_lines : has_sites,
                  &key);
}

/* One fault in a helper comes with any number of callers, and must leave room for the next. */
static uint32_t find_like(const struct mpidbg_observation *seen) {
  uint32_t index = find(seen, false);
  bool is_common = of_kind[seen->kind] >= pool.table->capacity / COMMON_SHARE;
  return index || !is_common ? index : find(seen, true);
}

bool observation_find_site(enum mpidbg_observation_kind kind, const struct mpidbg_observation *seen,
                           uint32_t *site) {
  struct mpidbg_observation sought = *seen;
  sought.kind = kind;
  uint32_t index = find_like(&sought);
  *site = index ? observation_at(index)->site : seen->site;
  return index;
}

bool observation_has_room(enum mpidbg_observation_kind kind) {
  uint32_t capacity = pool.table->capacity;
  uint32_t most = capacity / (kind == MPIDBG_OBSERVED_GIVEN_BUFFER ? GIVEN_SHARE : KIND_SHARE);
  return of_kind[kind] <= capacity / RARE_SHARE ||
         (of_kind[kind] < most && pool.table->used < capacity - capacity / KEPT_SHARE);
}

static uint32_t take(enum mpidbg_observation_kind kind) {
  uint32_t index = observation_has_room(kind) ? pool_take(&pool) : 0;
  if (index)
    of_kind[kind]++;
  else
    note_gap(MPIDBG_GAP_FINDINGS);
  return index;
}

bool observation_is_first(uint32_t index) { return observation_at(index)->count == 1; }

void observation_withdraw(uint32_t index) {
  struct mpidbg_observation *seen = observation_at(index);
  if (--seen->count)
    return;
  map_remove(&by_sites, hash_of(key_of(seen, false)), index);
  map_remove(&by_lines, hash_of(key_of(seen, true)), index);
  of_kind[seen->kind]--;
  write_record(index, (struct mpidbg_observation){0}, 0);
  pool_give(&pool, index);
}

struct mpidbg_observation observation_copy(uint32_t index) {
  return *observation_at(index);
}

uint32_t observation_replace(uint32_t index, const struct mpidbg_observation *seen) {
  if (index || (index = take(seen->kind)))
    write_record(index, *seen, observation_at(index)->count + 1);
  return index;
}

static uint32_t report(const struct mpidbg_observation *seen, const char *symbol,
                       const char *message) {
  plan_veto();
  if (bypassed_calls_cast_doubt_on(seen->kind))
    return 0;
  uint32_t index = find_like(seen);
  bool is_new = !index;
  if (is_new && !(index = take(seen->kind)))
    return 0;
  struct mpidbg_observation *stored = observation_at(index);
  if (is_new || (seen->posted.request < stored->posted.request && index == find(seen, false))) {
    struct mpidbg_observation next = *seen;
    next.symbol = symbol ? string_intern(symbol) : 0;
    next.message = message ? string_intern(message) : 0;
    write_record(index, next, stored->count + 1);
  } else {
    record_begin(&stored->sequence);
    stored->count++;
    record_end(&stored->sequence);
  }
  if (is_new)
    map_add(&by_sites, hash_of(key_of(seen, false)), index);
  if (is_new && !find(seen, true))
    map_add(&by_lines, hash_of(key_of(seen, true)), index);
  return index;
}

uint32_t observation_report(const struct mpidbg_observation *seen) {
  return report(seen, NULL, NULL);
}

uint32_t observation_report_symbol(const struct mpidbg_observation *seen, const char *symbol) {
  return report(seen, symbol, NULL);
}

uint32_t observation_report_message(const struct mpidbg_observation *seen, const char *message) {
  return report(seen, NULL, message);
}
