#include "finding.h"

#include "buffer.h"
#include "comm.h"
#include "datatype.h"
#include "loading.h"
#include "request.h"
#include "words.h"

static struct pool pool;
static struct map by_sites;

void findings_init(void) {
  pool_init(&pool, MPIDBG_TABLE_FINDINGS, sizeof(struct mpidbg_finding), 0, MOST_FINDINGS);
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

static void keep_names(const struct mpidbg_arguments *arguments) {
  comm_hold(id_index(arguments->comm));
  if (arguments->send.has & MPIDBG_HAS_DATA)
    datatype_hold(id_index(arguments->send.datatype));
  if (arguments->recv.has & MPIDBG_HAS_DATA)
    datatype_hold(id_index(arguments->recv.datatype));
}

bool finding_is_first(uint32_t index) {
  return ((const struct mpidbg_finding *)pool.records)[index].count == 1;
}

void finding_withdraw(uint32_t index) { ((struct mpidbg_finding *)pool.records)[index].count--; }

uint32_t finding_report_named(const struct mpidbg_finding *finding, const char *name) {
  if (loading_casts_doubt_on(finding->kind))
    return 0;
  uint64_t key = hash_mix(hash_mix(finding->site, (uint64_t)finding->posted.site << 32),
                          (uint64_t)finding->kind << 16 | finding->posted.role);
  uint32_t index = map_get(&by_sites, key);
  bool is_new = !index;
  if (is_new && (!(index = pool_extend(&pool, 1)) || !map_put(&by_sites, key, index))) {
    note_gap(MPIDBG_GAP_FINDINGS);
    return 0;
  }
  struct mpidbg_finding *stored = (struct mpidbg_finding *)pool.records + index;
  struct mpidbg_finding next = *stored;
  if (is_new || finding->posted.request < stored->posted.request ||
      finding->kind == MPIDBG_FINDING_LOCAL) {
    next = *finding;
    next.name = name ? words_store_text(name, strlen(name), 0) : 0;
    keep_names(&finding->posted.arguments);
    keep_names(&finding->current.arguments);
  }
  record_begin(&stored->sequence);
  next.sequence = stored->sequence;
  next.count = stored->count + 1;
  *stored = next;
  record_end(&stored->sequence);
  return index;
}
