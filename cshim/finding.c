#include "finding.h"

#include "buffer.h"
#include "comm.h"
#include "datatype.h"
#include "request.h"

enum { CAPACITY = 4096 };

static struct pool pool;
static struct map by_sites;

void findings_init(void) {
  pool_init(&pool, MPIDBG_TABLE_FINDINGS, sizeof(struct mpidbg_finding), 0, CAPACITY);
  /* Storage now, while there is some: a finding matters more than whatever fills the disk. */
  pool_extend(&pool, 0);
}

struct mpidbg_finding finding_about(enum mpidbg_finding_kind kind, uint32_t buffer, uint32_t site) {
  const struct mpidbg_request *request = request_at(buffer_at(buffer)->request);
  return (struct mpidbg_finding){
      .kind = kind,
      .role = buffer_at(buffer)->role,
      .site = site,
      .posted_site = request->start_site ? request->start_site : request->site,
      .posted_call = request->call,
      .request_flags = request->flags,
      .request = request->number,
      .arguments = request->arguments,
  };
}

static void keep_names(const struct mpidbg_arguments *arguments) {
  comm_hold(id_index(arguments->comm));
  if (arguments->send.has & MPIDBG_HAS_DATA)
    datatype_hold(id_index(arguments->send.datatype));
  if (arguments->recv.has & MPIDBG_HAS_DATA)
    datatype_hold(id_index(arguments->recv.datatype));
}

void finding_report(const struct mpidbg_finding *finding) {
  uint64_t key = hash_mix((uint64_t)finding->site << 32 | finding->posted_site,
                          (uint64_t)finding->kind << 16 | finding->role);
  uint32_t index = map_get(&by_sites, key);
  bool is_new = !index;
  if (is_new && (!(index = pool_extend(&pool, 1)) || !map_put(&by_sites, key, index))) {
    note_gap(MPIDBG_GAP_FINDINGS);
    return;
  }
  struct mpidbg_finding *stored = (struct mpidbg_finding *)pool.records + index;
  struct mpidbg_finding next = *stored;
  if (is_new || finding->request < stored->request) {
    next = *finding;
    keep_names(&finding->arguments);
  }
  record_begin(&stored->sequence);
  next.sequence = stored->sequence;
  next.count = stored->count + 1;
  *stored = next;
  record_end(&stored->sequence);
}
