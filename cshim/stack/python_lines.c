#include "stack/python_lines.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/state_file.h"
#include "base/texts.h"

enum { REMEMBERED = 1 << 14 };

struct known {
  struct python_frame frame;
  uint64_t generation; /* another code object may have that address by now */
  struct mpidbg_python_frame line;
};

static struct scratch known;
static struct map by_frame;
static uint32_t latest;

static struct known *known_at(uint32_t index) { return (struct known *)known.data + index; }

static uint64_t hash_of(const struct python_frame *frame) {
  return (uintptr_t)frame->code ^ (uint64_t)frame->offset << 44;
}

static bool matches(uint32_t index, const void *key) {
  const struct python_frame *frame = key;
  return known_at(index)->frame.code == frame->code &&
         known_at(index)->frame.offset == frame->offset;
}

static uint32_t intern(struct python_text text) {
  uint32_t block = text_intern(text.data, text.bytes, text.unit);
  if (!block)
    note_gap(MPIDBG_GAP_SITES);
  return block;
}

/* In place of the oldest, once there are many. */
static uint32_t take_entry(const struct python_frame *frame) {
  uint32_t index = latest % REMEMBERED + 1;
  if (!scratch_reserve(&known, (index + 1) * sizeof(struct known)))
    return 0;
  map_remove(&by_frame, hash_of(&known_at(index)->frame), index);
  map_add(&by_frame, hash_of(frame), index);
  return latest = index;
}

static RARE struct mpidbg_python_frame look_up(const struct python_frame *frame, uint32_t index,
                                               uint64_t generation) {
  struct mpidbg_python_frame line = {intern(python_file(frame)), intern(python_function(frame)),
                                     python_line(frame), 0};
  if (index || (index = take_entry(frame)))
    *known_at(index) = (struct known){*frame, generation, line};
  return line;
}

void python_lines(const struct python_frame *frames, unsigned depth,
                  struct mpidbg_python_frame *lines) {
  for (unsigned i = 0; i < depth; i++) {
    uint32_t index = map_find(&by_frame, hash_of(&frames[i]), matches, &frames[i]);
    uint64_t generation = python_generation(&frames[i]);
    lines[i] = LIKELY(index && known_at(index)->generation == generation)
                   ? known_at(index)->line
                   : look_up(&frames[i], index, generation);
  }
}
