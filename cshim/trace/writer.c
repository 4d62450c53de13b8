#include "trace/writer.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/words.h"
#include "mpi/parameters.h"
#include "stack/module.h"
#include "stack/site.h"
#include "trace/coding.h"
#include "trace/file.h"

enum { KEY_WORDS = offsetof(struct event, words) / sizeof(uint64_t), LONGEST_TEXT = 900 };

static struct scratch keys, memories; /* by shape */
static struct map by_key, sites, modules;
static uint32_t shapes, previous;

static struct {
  size_t bytes;
  uint8_t data[LONGEST_CHUNK];
} chunk;

static void add(const void *data, size_t bytes) {
  memcpy(chunk.data + chunk.bytes, data, bytes);
  chunk.bytes += bytes;
}

static void add_text(uint32_t block) {
  struct mpidbg_text text = {0};
  if (block)
    text = *(const struct mpidbg_text *)words_at(block);
  text.bytes = MIN(text.bytes, LONGEST_TEXT);
  add(&text, sizeof text);
  add((const struct mpidbg_text *)words_at(block) + 1, text.bytes);
}

static void finish_chunk(enum mpidbg_chunk_kind kind) {
  trace_file_add_chunk(kind, chunk.data, chunk.bytes);
  chunk.bytes = 0;
}

static bool is_new(struct map *written, uint32_t id) {
  return id && !map_get(written, id) && map_put(written, id, 1);
}

static void define_module(uint32_t id) {
  if (!is_new(&modules, id))
    return;
  const struct mpidbg_module *module = module_at(id);
  struct mpidbg_trace_module head = {id, id == header->python_module, module->build_id_bytes, {0}};
  memcpy(head.build_id, module->build_id, sizeof head.build_id);
  add(&head, sizeof head);
  add_text(module->path);
  finish_chunk(MPIDBG_CHUNK_MODULE);
}

static void define_site(uint32_t id) {
  if (!is_new(&sites, id))
    return;
  const struct mpidbg_site *site = site_at(id);
  const struct mpidbg_site *native = site->is_python ? site_at(site->native) : site;
  const uint64_t *frames = words_at(native->frames);
  const struct mpidbg_python_frame *lines = words_at(site->frames);
  struct mpidbg_trace_site head = {id, native->depth, site->is_python ? site->depth : 0};
  for (unsigned i = 0; i < head.depth; i++)
    define_module(frames[i] >> MPIDBG_OFFSET_BITS);
  add(&head, sizeof head);
  add(frames, head.depth * sizeof *frames);
  for (unsigned i = 0; i < head.python_depth; i++) {
    add(&lines[i].line, sizeof lines[i].line);
    add_text(lines[i].file);
    add_text(lines[i].function);
  }
  finish_chunk(MPIDBG_CHUNK_SITE);
}

static uint64_t *key_of(uint32_t shape) {
  return (uint64_t *)keys.data + (size_t)shape * KEY_WORDS;
}

static bool has_key(uint32_t shape, const void *event) {
  return !memcmp(key_of(shape), event, KEY_WORDS * sizeof(uint64_t));
}

static uint64_t hash_of(const struct event *event) {
  uint64_t key[KEY_WORDS];
  memcpy(key, event, sizeof key);
  return hash_words(key, KEY_WORDS);
}

static uint32_t define_shape(const struct event *event) {
  uint32_t shape = shapes + 1;
  if (shape == MPIDBG_TRACE_SHAPES ||
      !scratch_reserve(&keys, (shape + 1UL) * KEY_WORDS * sizeof(uint64_t)) ||
      !scratch_reserve(&memories, (shape + 1UL) * sizeof(struct shape_memory)) ||
      !map_add(&by_key, hash_of(event), shape)) {
    trace_file_close(MPIDBG_ENDING_LIMIT);
    return 0;
  }
  memcpy(key_of(shape), event, KEY_WORDS * sizeof(uint64_t));
  define_site(event->shape.site);
  char name[CALL_NAME_BYTES];
  call_name(event->call, name);
  add(&event->shape, sizeof event->shape);
  add(name, strlen(name));
  finish_chunk(MPIDBG_CHUNK_SHAPE);
  return shapes = shape;
}

/* A recursion can make stacks without end, so the later shapes do without them. */
static __attribute__((noinline)) uint32_t find_shape(const struct event *event) {
  uint32_t shape = map_find(&by_key, hash_of(event), has_key, event);
  if (shape || shapes < MPIDBG_TRACE_SHAPES / 2)
    return shape ? shape : define_shape(event);
  struct event nowhere = *event;
  nowhere.shape.site = 0;
  shape = map_find(&by_key, hash_of(&nowhere), has_key, &nowhere);
  return shape ? shape : define_shape(&nowhere);
}

void trace_write(const struct event *event) {
  uint32_t shape = previous ? ((struct shape_memory *)memories.data)[previous].successor : 0;
  if (UNLIKELY(!shape || !has_key(shape, event)) && !(shape = find_shape(event)))
    return;
  uint8_t *room = trace_file_room();
  if (LIKELY(room))
    trace_file_commit(put_event(room, memories.data, previous, shape, event->words));
  previous = shape;
}
