#include "stack/early_stacks.h"

#include "base/lock.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/texts.h"
#include "stack/python_copy.h"
#include "stack/site.h"

enum { MOST_STACKS = 1000 };

struct early_stack {
  uintptr_t pcs[MPIDBG_STACK_DEPTH];
  struct python_copy python;
  uint32_t depth;
};

static struct scratch stacks;
static struct map by_content;
static uint32_t count;

static struct early_stack *stack_at(uint32_t number) {
  return (struct early_stack *)stacks.data + number - 1;
}

static bool matches(uint32_t number, const void *sought) {
  return memcmp(stack_at(number), sought, sizeof(struct early_stack)) == 0;
}

uint32_t early_stack_add(const struct stack *stack) {
  if (!scratch_reserve(&stacks, (count + 1) * sizeof(struct early_stack)))
    return 0;
  struct early_stack *early = memset(stack_at(count + 1), 0, sizeof *early);
  uint64_t hash = 0;
  for (; early->depth < stack->depth; early->depth++)
    hash = hash_mix(hash, early->pcs[early->depth] = stack->frames[early->depth].pc);
  python_copy_take(&early->python);
  hash = python_copy_hash(&early->python, hash);
  uint32_t number = map_find(&by_content, hash, matches, early);
  if (!number && count < MOST_STACKS && map_add(&by_content, hash, count + 1))
    number = ++count;
  return number;
}

uint32_t early_stack_count(void) { return count; }

static uint32_t intern_text(struct mpidbg_text head, const char **at) {
  *at += head.bytes;
  return text_intern(*at - head.bytes, head.bytes, head.unit);
}

uint32_t early_stack_site(uint32_t number) {
  const struct early_stack *early = stack_at(number);
  struct stack stack = {.depth = early->depth};
  for (unsigned i = 0; i < early->depth; i++)
    stack.frames[i].pc = early->pcs[i];
  struct mpidbg_python_frame lines[MPIDBG_PYTHON_DEPTH] = {0};
  const char *at = early->python.texts;
  state_lock();
  for (unsigned i = 0; i < early->python.depth; i++) {
    lines[i].file = intern_text(early->python.places[i].file, &at);
    lines[i].function = intern_text(early->python.places[i].function, &at);
    lines[i].line = early->python.places[i].line;
  }
  state_unlock();
  return site_of_allocation(&stack, lines, early->python.depth);
}

void early_stacks_release(void) {
  scratch_release(&stacks);
  map_clear(&by_content);
}
