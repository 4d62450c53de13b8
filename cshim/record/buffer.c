#include "record/buffer.h"

enum { CAPACITY = 1 << 22 };

struct pool buffer_pool;

void buffers_init(void) {
  pool_init(&buffer_pool, MPIDBG_TABLE_BUFFERS, sizeof(struct mpidbg_buffer),
            sizeof(struct buffer_private), CAPACITY);
}

struct buffer_private *buffers_create(uint32_t request, const struct buffer_argument *buffers,
                                      uint32_t count, const struct trace *trace) {
  struct buffer_private *first = NULL;
  for (uint32_t position = count; position--;) {
    const struct buffer_argument *argument = &buffers[position];
    uint32_t index = pool_take(&buffer_pool);
    if (UNLIKELY(!index)) {
      note_gap(MPIDBG_GAP_BUFFERS);
      break;
    }
    datatype_private(argument->datatype)->references++;
    uint32_t datatype = datatype_at(argument->datatype)->id;
    *buffer_at(index) =
        (struct mpidbg_buffer){argument->address, argument->count, datatype,
                               argument->role,    request,         first ? first->index : 0};
    struct buffer_private *own = buffer_private(index);
    struct footprint footprint;
    own->index = index;
    own->next = first;
    own->argument = *argument;
    own->summed = false;
    own->piece_bytes = 0;
    own->scope.slot = NULL;
    own->clearance.memory.word = NULL;
    own->clearance.area = NULL;
    if (argument->on_stack && argument_footprint(argument, &footprint))
      own->scope = scope_of(footprint.low, trace);
    first = own;
  }
  return first;
}

void buffers_destroy(struct buffer_private *first) {
  for (const struct buffer_private *buffer = first; buffer; buffer = buffer->next) {
    area_drop(buffer->clearance.area);
    pool_give(&buffer_pool, buffer->index);
    datatype_drop(buffer->argument.datatype);
  }
}
