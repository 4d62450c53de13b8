/* The loops over the events of traces. kernel.py declares these structs again for ctypes. */
#include "trace/coding.h"

/* How a collective orders its members. */
enum order { UNORDERED, EVERYONE, FROM_ROOT, TO_ROOT, BARRIER };

/* What the caller says about a shape. */
struct role {
  uint32_t behaviour; /* equal for shapes of two runs that do the same; 0 to pass over it */
  uint32_t place;     /* equal for the same stack in two runs; 0 if the other has none like it */
  uint32_t comm_size;
  uint8_t step, marks, content, width;
  uint8_t order, is_sum;
  uint8_t is_ignored; /* its data is not compared */
};

struct event {
  uint64_t position; /* among the rank's events, from 1; 0 for none */
  uint64_t call;     /* the number of the latest call, which may be this event */
  uint32_t shape;
  uint32_t call_shape; /* of that call */
  uint64_t words[MPIDBG_WORD_COUNT];
};

struct cursor {
  struct decoder decoder;
  const struct role *roles;
  uint64_t position, call;
  uint32_t call_shape;
};

static inline const struct role *role_of(const struct cursor *cursor) {
  return &cursor->roles[cursor->decoder.shape];
}

static inline const uint64_t *words_of(const struct cursor *cursor) {
  return cursor->decoder.memories[cursor->decoder.shape].words;
}

/* False at the end. */
static inline bool advance(struct cursor *cursor) {
  if (!next_event(&cursor->decoder))
    return false;
  cursor->position++;
  if (role_of(cursor)->step == MPIDBG_STEP_CALL) {
    cursor->call++;
    cursor->call_shape = cursor->decoder.shape;
  }
  return true;
}

/* To the next event whose shape has a behaviour. */
static inline bool advance_to_wanted(struct cursor *cursor) {
  while (advance(cursor))
    if (role_of(cursor)->behaviour)
      return true;
  return false;
}

/* At the end, it has no shape, and lies after the last. */
static inline struct event event_at(const struct cursor *cursor) {
  uint32_t shape = cursor->decoder.shape;
  struct event event = {cursor->position + !shape, cursor->call, shape, cursor->call_shape, {0}};
  memcpy(event.words, words_of(cursor), sizeof event.words);
  return event;
}
