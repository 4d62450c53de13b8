#include "record/buffer.h"

enum { CAPACITY = 1 << 22 };

struct pool buffer_pool;

void buffers_init(void) {
  pool_init(&buffer_pool, MPIDBG_TABLE_BUFFERS, sizeof(struct mpidbg_buffer),
            sizeof(struct buffer_private), CAPACITY);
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

void buffers_destroy(uint32_t first) {
  for (uint32_t index = first, next; index; index = next) {
    const struct mpidbg_buffer *buffer = buffer_at(index);
    next = buffer->next;
    pool_give(&buffer_pool, index);
    datatype_drop(id_index(buffer->datatype));
  }
}
