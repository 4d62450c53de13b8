#include "overlap.h"

#include "checks.h"
#include "datatype.h"
#include "finding.h"
#include "request.h"

enum { REMEMBERED = 1024, MOST_COMPARED_IN_PAIRS = 128 };

/* Halos meet again on every step, and comparing two faces of a cube takes a while. */
static uint64_t known_apart[REMEMBERED];

struct search {
  const struct piece *piece;
  const struct footprint *footprint;
  int64_t byte;
};

static uint64_t piece_key(uint64_t key, const struct piece *piece) {
  key = hash_mix(hash_mix(key, piece->address), piece->count);
  return hash_mix(key, datatype_private(piece->datatype)->serial);
}

static __attribute__((noinline)) bool pieces_meet(struct search *search,
                                                  const struct piece *other) {
  struct footprint footprint;
  if (!piece_footprint(other, &footprint) || footprint.high <= search->footprint->low ||
      search->footprint->high <= footprint.low)
    return false;
  uint64_t pair = piece_key(piece_key(1, search->piece), other);
  if (known_apart[pair % REMEMBERED] == pair)
    return false;
  search->byte = footprint_overlap(search->footprint, &footprint);
  if (!search->byte)
    known_apart[pair % REMEMBERED] = pair;
  return search->byte != 0;
}

static bool meets_claim(uint32_t index, void *context) {
  return !buffer_is_abandoned(index) && pieces_meet(context, &buffer_private(index)->piece);
}

void overlap_check(const struct call *call, const struct mpidbg_operation *current,
                   struct piece *piece, const struct footprint *footprint) {
  struct search search = {piece, footprint, 0};
  for (int role = MPIDBG_ROLE_RECV; role >= (piece->role == MPIDBG_ROLE_SEND); role--) {
    if (!spans_surround(&claims[role], footprint->low, footprint->high))
      continue;
    uint32_t other;
    /* If that buffer's frame is gone, the program did nothing wrong here, but earlier. */
    while ((other = spans_search(&claims[role], footprint->low, footprint->high, meets_claim,
                                 &search)) &&
           check_scope(other, call->trace, call->record->site)) {
    }
    if (!other)
      continue;
    struct mpidbg_finding finding =
        finding_about(MPIDBG_FINDING_OVERLAP, other, call->record->site);
    finding.current = current ? *current : operation_of_call(call, piece->role);
    finding.offset = search.byte - buffer_private(other)->span.low;
    finding_report(&finding);
    /* The receive will change what the send reads, which needs no second finding. */
    piece->faulty = true;
    for (; !buffer_private(other)->piece.faulty; other = buffer_private(other)->span.next_twin)
      buffer_mark_faulty(other);
    return;
  }
}

__attribute__((noinline)) void overlap_check_within(const struct call *call) {
  struct piece *pieces = call_pieces();
  uint32_t count = MIN(call->piece_count, MOST_COMPARED_IN_PAIRS);
  for (uint32_t i = 1; i < count; i++) {
    struct footprint footprint;
    struct search search = {&pieces[i], &footprint, 0};
    bool has_bytes = piece_footprint(&pieces[i], &footprint);
    for (uint32_t j = 0; has_bytes && j < i; j++) {
      if ((pieces[i].role == MPIDBG_ROLE_SEND && pieces[j].role == MPIDBG_ROLE_SEND) ||
          !pieces_meet(&search, &pieces[j]))
        continue;
      struct mpidbg_finding finding =
          finding_about_call(MPIDBG_FINDING_ALIASED, call, pieces[j].role);
      finding.current = operation_of_call(call, pieces[i].role);
      finding_report(&finding);
      pieces[i].faulty = pieces[j].faulty = true;
      return;
    }
  }
}
