#include "stack/python_copy.h"

#include "stack/python.h"

static struct mpidbg_text copy_text(struct python_text text, char **end) {
  *end = mempcpy(*end, text.data, text.bytes);
  return (struct mpidbg_text){text.bytes, text.unit};
}

void python_copy_take(struct python_copy *copy) {
  struct python_frame frames[MPIDBG_PYTHON_DEPTH];
  unsigned depth = python_stack(frames, COUNT_OF(frames));
  memset(copy, 0, sizeof *copy);
  char *end = copy->texts;
  for (const struct python_frame *frame = frames; frame < frames + depth; frame++) {
    struct python_text file = python_file(frame);
    struct python_text function = python_function(frame);
    if (end - copy->texts + file.bytes + function.bytes > sizeof copy->texts)
      break;
    struct python_copied_place *place = &copy->places[copy->depth++];
    place->file = copy_text(file, &end);
    place->function = copy_text(function, &end);
    place->line = python_line(frame);
  }
}

uint64_t python_copy_hash(const struct python_copy *copy, uint64_t hash) {
  for (unsigned i = 0; i < copy->depth; i++)
    hash = hash_mix(hash, (uint64_t)copy->places[i].file.bytes << 32 | copy->places[i].line);
  return hash;
}

static struct mpidbg_text spell_text(char *to, size_t room, struct mpidbg_text head,
                                     const char **at) {
  memcpy(to, *at, MIN(head.bytes, room));
  *at += head.bytes;
  return (struct mpidbg_text){MIN(head.bytes, room), head.unit};
}

unsigned python_copy_spell_out(const struct python_copy *copy, struct mpidbg_python_place *places) {
  const char *at = copy->texts;
  for (unsigned i = 0; i < copy->depth; i++) {
    struct mpidbg_python_place *place = &places[i];
    place->line = copy->places[i].line;
    place->file_head = spell_text(place->file, sizeof place->file, copy->places[i].file, &at);
    place->function_head =
        spell_text(place->function, sizeof place->function, copy->places[i].function, &at);
  }
  return copy->depth;
}
