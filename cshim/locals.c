#include "locals.h"

#include "datatype.h"
#include "finding.h"
#include "scope.h"
#include "site.h"

enum { MOST_NOTED = MOST_FINDINGS / 2 };

/* By site and role, from the trace's `sp`. */
static uint32_t farthest[MOST_SITES][2];
static uint32_t noted;

static __attribute__((noinline)) void note(const struct call *call, const struct piece *piece,
                                           const struct footprint *footprint) {
  struct frame_bounds frame = scope_exact_frame(footprint->low, call->pc);
  struct mpidbg_finding finding = finding_about_call(MPIDBG_FINDING_LOCAL, call, piece->role);
  finding.offset = footprint->low - frame.high;
  finding.reach = footprint->high - frame.high;
  finding.bytes = frame.depth;
  if (frame.high)
    finding_report(&finding);
}

void locals_note(const struct call *call, const struct piece *piece,
                 const struct footprint *footprint) {
  uint32_t *known = &farthest[call->record->site][piece->role == MPIDBG_ROLE_RECV];
  int64_t reach = footprint->high - (int64_t)call->trace->sp;
  if (LIKELY(reach <= *known) || (!*known && noted == MOST_NOTED))
    return;
  noted += !*known;
  *known = MIN(reach, UINT32_MAX);
  /* A stride may be the distance between two variables. */
  if (footprint->high - footprint->low == piece->count * datatype_at(piece->datatype)->size)
    note(call, piece, footprint);
}
