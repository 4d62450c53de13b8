#include "record/buffer.h"

#include "heap/inflight_filter.h"
#include "record/request.h"
#include "watch/watched_buffer.h"

enum { CAPACITY = 1 << 22 };

struct pool buffer_pool;
uint32_t inflight_counts[INFLIGHT_FIRST_BLOCK + INFLIGHT_BLOCK_SLOTS];

static bool claiming;

void buffers_init(void) {
  pool_init(&buffer_pool, MPIDBG_TABLE_BUFFERS, sizeof(struct mpidbg_buffer),
            sizeof(struct buffer_private), CAPACITY);
  claiming = level >= MPIDBG_LEVEL_CHECK;
  char *nodes = (char *)buffer_pool.privates + offsetof(struct buffer_private, span);
  for (size_t role = 0; claiming && role < COUNT_OF(claims); role++)
    claiming = range_index_init(&claims[role], nodes, sizeof(struct buffer_private));
}

uint32_t buffers_create(uint32_t request, const struct buffer_argument *buffers, uint32_t count,
                        const struct trace *trace) {
  uint32_t first = 0;
  for (uint32_t position = count; position--;) {
    const struct buffer_argument *argument = &buffers[position];
    uint32_t index = pool_take(&buffer_pool);
    if (UNLIKELY(!index)) {
      note_gap(MPIDBG_GAP_BUFFERS);
      break;
    }
    datatype_private(argument->datatype)->references++;
    uint32_t datatype = datatype_at(argument->datatype)->id;
    *buffer_at(index) = (struct mpidbg_buffer){argument->address, argument->count, datatype,
                                               argument->role,    request,         first};
    struct buffer_private *own = buffer_private(index);
    struct footprint footprint;
    own->argument = *argument;
    own->scope.slot = NULL;
    if (argument->on_stack && argument_footprint(argument, &footprint))
      own->scope = scope_of(footprint.low, trace);
    first = index;
  }
  return first;
}

void buffer_mark_faulty(uint32_t index) { buffer_private(index)->argument.faulty = true; }

bool buffer_is_abandoned(uint32_t index) {
  const struct mpidbg_request *request = request_at(buffer_at(index)->request);
  return self.index && request->awaited_by == self.index;
}

void buffer_claim(uint32_t index, const struct footprint *footprint) {
  struct buffer_private *own = buffer_private(index);
  if (UNLIKELY(!claiming || own->claimed))
    return;
  uint64_t shape = 0;
  if (UNLIKELY(!footprint_is_dense(footprint)))
    shape = (uint64_t)own->argument.count << MPIDBG_INDEX_BITS | own->argument.datatype;
  /* What lies beyond its block belongs to others, who are not to blame. */
  int64_t high = own->argument.limit ? own->argument.limit : footprint->high;
  own->claimed = true;
  inflight_counts[own->argument.inflight_slot]++;
  range_index_add(&claims[own->argument.role], index, footprint->low, high, shape);
}

void buffer_unclaim(uint32_t index) {
  struct buffer_private *own = buffer_private(index);
  if (UNLIKELY(own->watch_slot))
    watched_remove(index);
  if (own->claimed) {
    own->claimed = false;
    inflight_counts[own->argument.inflight_slot]--;
    if (UNLIKELY(range_index_remove(&claims[own->argument.role], index)))
      claims_uncount(index);
  }
}

void buffers_unclaim(uint32_t first) {
  for (uint32_t index = first; index; index = buffer_at(index)->next)
    buffer_unclaim(index);
}

void buffers_destroy(uint32_t first) {
  for (uint32_t index = first, next; index; index = next) {
    const struct mpidbg_buffer *buffer = buffer_at(index);
    next = buffer->next;
    pool_give(&buffer_pool, index);
    datatype_drop(id_index(buffer->datatype));
  }
}
