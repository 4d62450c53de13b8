#include "buffer.h"

#include "datatype.h"
#include "guard.h"
#include "request.h"
#include "words.h"

enum { CAPACITY = 1 << 22 };

struct pool buffer_pool;
struct spans claims[2];

static bool claiming;

void buffers_init(void) {
  pool_init(&buffer_pool, MPIDBG_TABLE_BUFFERS, sizeof(struct mpidbg_buffer),
            sizeof(struct buffer_private), CAPACITY);
  claiming = level >= MPIDBG_LEVEL_CHECK;
  char *nodes = (char *)buffer_pool.privates + offsetof(struct buffer_private, span);
  for (size_t role = 0; claiming && role < COUNT_OF(claims); role++)
    claiming = spans_init(&claims[role], nodes, sizeof(struct buffer_private),
                          buffer_pool.table->capacity);
}

bool piece_footprint(const struct piece *piece, struct footprint *footprint) {
  const struct mpidbg_datatype *datatype = datatype_at(piece->datatype);
  return footprint_init(footprint, piece->address, piece->count, datatype->extent,
                        words_at(datatype->runs), datatype->run_count);
}

bool buffer_footprint(uint32_t index, struct footprint *footprint) {
  return piece_footprint(&buffer_private(index)->piece, footprint);
}

uint32_t buffers_create(uint32_t request, const struct call *call) {
  uint32_t first = 0;
  for (uint32_t position = call->piece_count; position--;) {
    const struct piece *piece = &call_pieces()[position];
    uint32_t index = pool_take(&buffer_pool);
    if (UNLIKELY(!index)) {
      note_gap(MPIDBG_GAP_BUFFERS);
      break;
    }
    datatype_hold(piece->datatype);
    uint32_t datatype = datatype_at(piece->datatype)->id;
    *buffer_at(index) =
        (struct mpidbg_buffer){piece->address, piece->count, datatype, piece->role, request, first};
    struct buffer_private *own = buffer_private(index);
    struct footprint footprint;
    own->piece = *piece;
    own->scope.slot = NULL;
    if (piece->on_stack && piece_footprint(piece, &footprint))
      own->scope = scope_of(footprint.low, call->trace);
    first = index;
  }
  return first;
}

void buffer_mark_faulty(uint32_t index) { buffer_private(index)->piece.faulty = true; }

bool buffer_is_abandoned(uint32_t index) {
  const struct mpidbg_request *request = request_at(buffer_at(index)->request);
  return self.index && request->awaited_by == self.index;
}

void buffers_claim(uint32_t first) {
  for (uint32_t index = first; claiming && index; index = buffer_at(index)->next) {
    struct footprint footprint;
    if (buffer_private(index)->claimed || !buffer_footprint(index, &footprint))
      continue;
    const struct mpidbg_buffer *buffer = buffer_at(index);
    uint64_t shape = footprint_is_dense(&footprint) ? 0 : buffer->datatype;
    /* What lies beyond its block belongs to others, who are not to blame. */
    int64_t limit = buffer_private(index)->piece.limit;
    spans_add(&claims[buffer->role], index, footprint.low, limit ? limit : footprint.high, shape);
    buffer_private(index)->claimed = true;
  }
}

void buffer_unclaim(uint32_t index) {
  if (UNLIKELY(buffer_private(index)->guard))
    guard_drop(index);
  if (buffer_private(index)->claimed) {
    buffer_private(index)->claimed = false;
    spans_remove(&claims[buffer_at(index)->role], index);
  }
}

void buffers_unclaim(uint32_t first) {
  for (uint32_t index = first; index; index = buffer_at(index)->next)
    buffer_unclaim(index);
}

void buffers_destroy(uint32_t first) {
  for (uint32_t index = first; index; index = buffer_at(index)->next) {
    datatype_drop(id_index(buffer_at(index)->datatype));
    pool_give(&buffer_pool, index);
  }
}

struct meeting {
  int64_t low, high;
  uint32_t list;
};

static bool list_with_twins(uint32_t index, void *context) {
  struct meeting *meeting = context;
  struct footprint footprint;
  if (!buffer_footprint(index, &footprint) ||
      !footprint_touches(&footprint, meeting->low, meeting->high))
    return false;
  /* Backwards, so that the oldest ends up first. */
  index = buffer_private(index)->span.previous_twin;
  for (struct buffer_private *own; !(own = buffer_private(index))->listed;) {
    own->listed = true;
    own->link = meeting->list;
    meeting->list = index;
    index = own->span.previous_twin;
  }
  return false;
}

uint32_t buffers_meeting(int64_t low, int64_t high) {
  struct meeting meeting = {low, high, 0};
  for (size_t role = 0; role < COUNT_OF(claims); role++)
    spans_search(&claims[role], low, high, list_with_twins, &meeting);
  return meeting.list;
}

uint32_t buffers_next(uint32_t *list) {
  uint32_t index = *list;
  if (index) {
    buffer_private(index)->listed = false;
    *list = buffer_private(index)->link;
  }
  return index;
}
