#include "record/observation.h"

#include "base/texts.h"
#include "comms/comm.h"
#include "entry/loading.h"
#include "record/buffer.h"
#include "record/request.h"
#include "stack/site.h"
#include "types/datatype.h"

enum { CAPACITY = 1 << 15 };
/* Parts of that: what one kind may take, and what is kept back for kinds that have few. */
enum { KIND_SHARE = 8, LOCAL_SHARE = 2, KEPT_SHARE = 8, RARE_SHARE = 512, COMMON_SHARE = 64 };

static struct pool pool;
static struct map by_sites, by_lines;
static uint32_t of_kind[UINT8_MAX];

void findings_init(void) {
  pool_init(&pool, MPIDBG_TABLE_FINDINGS, sizeof(struct mpidbg_finding), sizeof(uint32_t),
            CAPACITY);
  /* Storage now, while there is some: a finding matters more than whatever fills the disk. */
  pool_extend(&pool, 0);
}

struct mpidbg_operation operation_of_request(uint32_t index, enum mpidbg_role role) {
  const struct mpidbg_request *request = request_at(index);
  return (struct mpidbg_operation){
      .call = request->call,
      .role = role,
      .request_flags = request->flags,
      .site = request->start_site ? request->start_site : request->site,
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

struct mpidbg_finding finding_about(enum mpidbg_finding_kind kind, uint32_t buffer, uint32_t site) {
  return (struct mpidbg_finding){.kind = kind, .site = site, .posted = operation_of_buffer(buffer)};
}

struct mpidbg_finding finding_about_call(enum mpidbg_finding_kind kind, const struct call *call,
                                         enum mpidbg_role role) {
  return (struct mpidbg_finding){
      .kind = kind, .site = call->record->site, .posted = operation_of_call(call, role)};
}

static struct mpidbg_finding *finding_at(uint32_t index) {
  return (struct mpidbg_finding *)pool.records + index;
}

static void for_each_name(const struct mpidbg_finding *finding, void (*for_comm)(uint32_t),
                          void (*for_datatype)(uint32_t)) {
  const struct mpidbg_arguments *both[] = {&finding->posted.arguments, &finding->current.arguments};
  for (size_t i = 0; i < COUNT_OF(both); i++) {
    for_comm(id_index(both[i]->comm));
    if (both[i]->send.has & MPIDBG_HAS_DATA)
      for_datatype(id_index(both[i]->send.datatype));
    if (both[i]->recv.has & MPIDBG_HAS_DATA)
      for_datatype(id_index(both[i]->recv.datatype));
  }
}

static void write_record(uint32_t index, struct mpidbg_finding next, uint64_t count) {
  struct mpidbg_finding *stored = finding_at(index);
  struct mpidbg_finding old = *stored;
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
static struct key key_of(const struct mpidbg_finding *finding, bool by_line) {
  return (struct key){finding->kind, finding->posted.role,
                      by_line ? site_line(finding->site) : finding->site,
                      by_line ? site_line(finding->posted.site) : finding->posted.site};
}

static uint64_t hash_of(struct key key) {
  return hash_mix((uint64_t)key.kind << 32 | key.role, (uint64_t)key.site << 32 | key.posted_site);
}

static bool has_sites(uint32_t index, const void *key) {
  struct key own = key_of(finding_at(index), false);
  return memcmp(&own, key, sizeof own) == 0;
}

static bool has_lines(uint32_t index, const void *key) {
  struct key own = key_of(finding_at(index), true);
  return memcmp(&own, key, sizeof own) == 0;
}

static uint32_t find(const struct mpidbg_finding *finding, bool by_line) {
  struct key key = key_of(finding, by_line);
  return map_find(by_line ? &by_lines : &by_sites, hash_of(key), by_line ? has_lines : has_sites,
                  &key);
}

/* One fault in a helper comes with any number of callers, and must leave room for the next. */
static uint32_t find_like(const struct mpidbg_finding *finding) {
  uint32_t index = find(finding, false);
  bool is_common = of_kind[finding->kind] >= pool.table->capacity / COMMON_SHARE;
  return index || !is_common ? index : find(finding, true);
}

bool finding_find_site(enum mpidbg_finding_kind kind, const struct mpidbg_finding *finding,
                       uint32_t *site) {
  struct mpidbg_finding sought = *finding;
  sought.kind = kind;
  uint32_t index = find_like(&sought);
  *site = index ? finding_at(index)->site : finding->site;
  return index;
}

bool finding_has_room(enum mpidbg_finding_kind kind) {
  uint32_t capacity = pool.table->capacity;
  uint32_t most = capacity / (kind == MPIDBG_FINDING_LOCAL ? LOCAL_SHARE : KIND_SHARE);
  return of_kind[kind] <= capacity / RARE_SHARE ||
         (of_kind[kind] < most && pool.table->used < capacity - capacity / KEPT_SHARE);
}

static uint32_t take(enum mpidbg_finding_kind kind) {
  uint32_t index = finding_has_room(kind) ? pool_take(&pool) : 0;
  if (index)
    of_kind[kind]++;
  else
    note_gap(MPIDBG_GAP_FINDINGS);
  return index;
}

bool finding_is_first(uint32_t index) { return finding_at(index)->count == 1; }

void finding_withdraw(uint32_t index) {
  struct mpidbg_finding *finding = finding_at(index);
  if (--finding->count)
    return;
  map_remove(&by_sites, hash_of(key_of(finding, false)), index);
  map_remove(&by_lines, hash_of(key_of(finding, true)), index);
  of_kind[finding->kind]--;
  write_record(index, (struct mpidbg_finding){0}, 0);
  pool_give(&pool, index);
}

uint32_t finding_replace(uint32_t index, const struct mpidbg_finding *finding) {
  if (index || (index = take(finding->kind)))
    write_record(index, *finding, finding_at(index)->count + 1);
  return index;
}

uint32_t finding_report_named(const struct mpidbg_finding *finding, const char *name) {
  if (loading_casts_doubt_on(finding->kind))
    return 0;
  uint32_t index = find_like(finding);
  bool is_new = !index;
  if (is_new && !(index = take(finding->kind)))
    return 0;
  struct mpidbg_finding *stored = finding_at(index);
  if (is_new ||
      (finding->posted.request < stored->posted.request && index == find(finding, false))) {
    struct mpidbg_finding next = *finding;
    next.name = name ? string_intern(name) : 0;
    write_record(index, next, stored->count + 1);
  } else {
    record_begin(&stored->sequence);
    stored->count++;
    record_end(&stored->sequence);
  }
  if (is_new)
    map_add(&by_sites, hash_of(key_of(finding, false)), index);
  if (is_new && !find(finding, true))
    map_add(&by_lines, hash_of(key_of(finding, true)), index);
  return index;
}
