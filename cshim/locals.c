#include "locals.h"

#include "datatype.h"
#include "finding.h"
#include "site.h"
#include "site_cache.h"

enum { MOST_NOTED = MOST_FINDINGS / 2 };

/* By site and role, from the trace's `sp`. */
static uint32_t farthest[MOST_SITES][2];
static uint32_t noted;

static __attribute__((noinline)) void note(const struct call *call, const struct piece *piece,
                                           const struct footprint *footprint) {
  struct stack stack;
  state_unlock();
  stack_take(&stack, call->pc); /* a cached trace may be wrong about frames that vary in size */
  state_lock();
  for (unsigned i = 1; i < stack.depth; i++) {
    int64_t end = (int64_t)stack.frames[i].sp;
    if (footprint->low < (int64_t)stack.frames[i - 1].sp || end <= footprint->low)
      continue;
    struct mpidbg_finding finding = finding_about_call(MPIDBG_FINDING_LOCAL, call, piece->role);
    finding.offset = footprint->low - end;
    finding.reach = footprint->high - end;
    finding.bytes = i - 1;
    finding_report(&finding);
  }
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
