#include "site.h"

#include "lock.h"
#include "map.h"
#include "module.h"
#include "python.h"
#include "words.h"

enum { SHORT_DEPTH = 6, PYTHON_DEPTH = 12 };

static struct pool pool;
static struct map by_frames;
static struct map texts;

void sites_init(void) {
  pool_init(&pool, MPIDBG_TABLE_SITES, sizeof(struct mpidbg_site), 0, MOST_SITES);
}

/* Recursion makes stacks without end, and must leave room for the sites that come after it. */
static unsigned affordable(unsigned depth) {
  bool crowded = __atomic_load_n(&pool.table->used, __ATOMIC_RELAXED) > pool.table->capacity / 2;
  return crowded ? MIN(depth, SHORT_DEPTH) : depth;
}

static uint32_t add(uint64_t key, struct mpidbg_site site, const void *frames, size_t bytes) {
  uint32_t index = pool_extend(&pool, 1);
  if (!index || !(site.frames = words_store(frames, bytes))) {
    note_gap(MPIDBG_GAP_SITES);
    return 0;
  }
  ((struct mpidbg_site *)pool.records)[index] = site;
  map_put(&by_frames, key, index);
  return index;
}

uint32_t site_of_stack(const struct stack *stack, bool exact) {
  struct mpidbg_site site = {.depth = affordable(stack->depth), .exact = exact};
  uint64_t frames[MPIDBG_STACK_DEPTH];
  for (unsigned i = 0; i < site.depth; i++)
    frames[i] = stack->frames[i].pc;
  modules_locate(frames, site.depth);
  uint64_t key = exact;
  for (unsigned i = 0; i < site.depth; i++)
    key = hash_mix(key, frames[i]);
  state_lock();
  uint32_t index = map_get(&by_frames, key);
  if (!index)
    index = add(key, site, frames, site.depth * sizeof *frames);
  state_unlock();
  return index;
}

static uint32_t intern_text(struct python_text text) {
  uint64_t key = hash_bytes(text.unit, text.data, text.bytes);
  uint32_t block = map_get(&texts, key);
  if (!block && (block = words_store_text(text.data, text.bytes, text.unit)))
    map_put(&texts, key, block);
  return block;
}

static uint32_t add_python(uint64_t key, uint32_t native, const struct python_frame *frames,
                           unsigned depth) {
  struct mpidbg_python_frame stored[PYTHON_DEPTH];
  for (unsigned i = 0; i < depth; i++)
    stored[i] = (struct mpidbg_python_frame){
        .file = intern_text(python_file(&frames[i])),
        .function = intern_text(python_function(&frames[i])),
        .line = python_line(&frames[i]),
    };
  struct mpidbg_site site = {.depth = depth, .native = native, .is_python = true};
  return add(key, site, stored, depth * sizeof *stored);
}

uint32_t site_with_python(uint32_t native) {
  struct python_frame frames[PYTHON_DEPTH];
  unsigned depth = native ? python_stack(frames, affordable(PYTHON_DEPTH)) : 0;
  if (!depth)
    return native;
  uint64_t key = native;
  for (unsigned i = 0; i < depth; i++)
    key = hash_mix(key, python_key(&frames[i]));
  state_lock();
  uint32_t index = map_get(&by_frames, key);
  if (!index)
    index = add_python(key, native, frames, depth);
  state_unlock();
  return index ? index : native;
}

uint32_t site_of_places(const struct source_place *places, unsigned depth) {
  struct mpidbg_python_frame stored[MPIDBG_STACK_DEPTH];
  state_lock();
  for (unsigned i = 0; i < depth; i++)
    stored[i] = (struct mpidbg_python_frame){
        .file = intern_text((struct python_text){places[i].file, strlen(places[i].file), 0}),
        .function =
            intern_text((struct python_text){places[i].function, strlen(places[i].function), 0}),
        .line = places[i].line,
    };
  struct mpidbg_site site = {.depth = depth, .is_python = true};
  uint32_t index =
      add(hash_bytes(0, stored, depth * sizeof *stored), site, stored, depth * sizeof *stored);
  state_unlock();
  return index;
}

uint32_t site_here(uintptr_t pc) {
  struct stack stack;
  stack_take(&stack, pc);
  return site_with_python(site_of_stack(&stack, false));
}
