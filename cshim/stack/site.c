#include "stack/site.h"

#include "base/lock.h"
#include "base/map.h"
#include "base/texts.h"
#include "base/words.h"
#include "stack/module.h"
#include "stack/python_lines.h"

#include <unwind.h>

enum { CAPACITY = 1 << 17, PYTHON_DEPTH = 12 };
enum { WHOLE_SHARE = 128, KEPT_OF_RECURSION = 2, USEFUL_DEPTH = 3 };
enum { ALLOCATION_SHARE = 16, SHORT_ALLOCATION_DEPTH = 6 };

/* A stack is cut to this many frames in each module. Each length has a share of the table. */
static const struct tier {
  unsigned depth, share;
} tiers[] = {{2, 8}, {3, 16}, {4, 32}, {6, 32}, {8, 32}, {MPIDBG_STACK_DEPTH, 32}};

struct site_private {
  uint32_t line;
};

static struct pool pool;
static struct map by_frames;
static uint32_t taken[COUNT_OF(tiers)];
static uint32_t of_allocations;

/* A stack as the program has it. A set of its frames is a mask. */
struct frames {
  struct mpidbg_site site;
  union {
    const struct code *codes;
    const struct mpidbg_python_frame *python;
  };
};

struct key {
  struct mpidbg_site site;
  size_t bytes;
  uint64_t words[MPIDBG_STACK_DEPTH * sizeof(struct mpidbg_python_frame) / sizeof(uint64_t)];
};

const struct mpidbg_site *site_at(uint32_t index) {
  return (const struct mpidbg_site *)pool.records + index;
}

void sites_init(void) {
  pool_init(&pool, MPIDBG_TABLE_SITES, sizeof(struct mpidbg_site), sizeof(struct site_private),
            CAPACITY);
}

static struct site_private *private_of(uint32_t index) {
  return (struct site_private *)pool.privates + index;
}

uint32_t site_line(uint32_t site) { return site ? private_of(site)->line : 0; }

static uint64_t module_of(const struct frames *stack, unsigned position) {
  return stack->site.is_python ? stack->python[position].file
                               : stack->codes[position].word >> MPIDBG_OFFSET_BITS;
}

static uint64_t function_of(const struct frames *stack, unsigned position) {
  if (!stack->site.is_python)
    return stack->codes[position].function;
  return (uint64_t)stack->python[position].file << 32 | stack->python[position].function;
}

/* Of the frames in `mask`, the innermost `most` of each module or function. */
static inline uint32_t innermost(const struct frames *stack, uint32_t mask, unsigned most,
                                 uint64_t (*group_of)(const struct frames *, unsigned)) {
  uint64_t groups[MPIDBG_STACK_DEPTH];
  unsigned counts[MPIDBG_STACK_DEPTH];
  unsigned known = 0;
  for (uint32_t rest = mask; rest; rest &= rest - 1) {
    unsigned position = __builtin_ctz(rest);
    groups[known] = group_of(stack, position);
    counts[known] = 0;
    unsigned group = 0;
    while (groups[group] != groups[known])
      group++;
    known += group == known;
    if (++counts[group] > most)
      mask &= ~(1U << position);
  }
  return mask;
}

static uint32_t all_of(const struct frames *stack) {
  return (UINT64_C(1) << stack->site.depth) - 1;
}

static uint64_t make_key(struct key *key, const struct frames *stack, uint32_t mask) {
  uint64_t hash = (uint64_t)stack->site.native << 1 | stack->site.exact;
  uint64_t *word = key->words;
  key->site = stack->site;
  for (key->site.depth = 0; mask; mask &= mask - 1, key->site.depth++) {
    if (stack->site.is_python) {
      memcpy(word, &stack->python[__builtin_ctz(mask)], sizeof *stack->python);
      hash = hash_mix(hash, word[0] + (word[1] << 16));
      word += sizeof *stack->python / sizeof *word;
    } else {
      hash = hash_mix(hash, *word++ = stack->codes[__builtin_ctz(mask)].word);
    }
  }
  key->bytes = (word - key->words) * sizeof *word;
  return hash;
}

static bool matches(uint32_t index, const void *sought) {
  const struct key *key = sought;
  const struct mpidbg_site *site = site_at(index);
  return site->depth == key->site.depth && site->native == key->site.native &&
         site->exact == key->site.exact && site->is_python == key->site.is_python &&
         memcmp(words_at(site->frames), key->words, key->bytes) == 0;
}

static uint32_t find(const struct frames *stack, uint32_t mask) {
  struct key key;
  return map_find(&by_frames, make_key(&key, stack, mask), matches, &key);
}

/* `line` is 0 for a site that is its own. */
static uint32_t intern(const struct frames *stack, uint32_t mask, uint32_t line) {
  struct key key;
  uint64_t hash = make_key(&key, stack, mask);
  uint32_t index = map_find(&by_frames, hash, matches, &key);
  if (index || !(key.site.frames = words_store(key.words, key.bytes)))
    return index;
  if (!(index = pool_extend(&pool, 1))) {
    words_release(key.site.frames, key.bytes);
    return 0;
  }
  ((struct mpidbg_site *)pool.records)[index] = key.site;
  private_of(index)->line = line ? line : index;
  map_add(&by_frames, hash, index);
  return index;
}

static bool has_free(unsigned share) {
  return pool.table->used < pool.table->capacity - pool.table->capacity / share;
}

/* Stores the frames in `wanted`, and the short form in `novel` by which they were found new. */
static uint32_t add(const struct frames *stack, uint32_t novel, uint32_t wanted, uint32_t *kept) {
  *kept = innermost(stack, wanted, 1, module_of);
  uint32_t line = intern(stack, *kept, 0);
  if (!line) {
    note_gap(MPIDBG_GAP_SITES);
    return 0;
  }
  /* The last of the room is for lines alone. */
  uint32_t index = has_free(8) && intern(stack, novel, line) ? intern(stack, wanted, line) : 0;
  if (index)
    *kept = wanted;
  else if (*kept != wanted)
    note_gap(MPIDBG_GAP_CALLERS);
  return index ? index : line;
}

static uint32_t find_room(const struct frames *stack, uint32_t *kept) {
  uint32_t all = *kept = all_of(stack);
  if (pool.table->used - of_allocations < pool.table->capacity / WHOLE_SHARE)
    return add(stack, all, all, kept);
  uint32_t folded = *kept = innermost(stack, all, KEPT_OF_RECURSION, function_of);
  uint32_t index = folded == all ? 0 : find(stack, folded);
  if (index)
    return index;
  if (!(index = find(stack, *kept = innermost(stack, folded, 1, module_of))))
    return add(stack, folded, folded, kept);
  for (size_t i = 0; i < COUNT_OF(tiers); i++) {
    uint32_t mask = innermost(stack, folded, tiers[i].depth, module_of);
    uint32_t known = find(stack, mask);
    if (known) {
      index = known;
      *kept = mask;
    } else if (taken[i] < pool.table->capacity / tiers[i].share) {
      taken[i]++;
      return add(stack, mask, folded, kept);
    } else {
      if (tiers[i].depth <= USEFUL_DEPTH)
        note_gap(MPIDBG_GAP_CALLERS);
      break;
    }
  }
  return index;
}

static uint32_t site_of(const struct frames *stack, uint32_t *kept) {
  uint32_t index = find(stack, *kept = all_of(stack));
  return LIKELY(index) ? index : find_room(stack, kept);
}

void codes_locate(struct code *codes, unsigned count) {
  uint64_t words[MPIDBG_STACK_DEPTH];
  for (unsigned i = 0; i < count; i++) {
    words[i] = codes[i].word;
    uintptr_t function = (uintptr_t)_Unwind_FindEnclosingFunction((void *)words[i]);
    codes[i].function = function ? function : words[i];
  }
  modules_locate(words, count);
  for (unsigned i = 0; i < count; i++)
    codes[i].word = words[i];
}

uint32_t site_of_codes(const struct code *codes, unsigned depth, uint32_t *kept) {
  state_lock();
  uint32_t index = site_of(&(struct frames){{.depth = depth}, .codes = codes}, kept);
  state_unlock();
  return index;
}

static void locate_unwound(const struct stack *unwound, struct code *codes) {
  for (unsigned i = 0; i < unwound->depth; i++)
    codes[i].word = unwound->frames[i].pc;
  codes_locate(codes, unwound->depth);
}

static uint32_t site_of_unwound(const struct stack *unwound, bool exact, bool whole) {
  struct code codes[MPIDBG_STACK_DEPTH];
  struct frames stack = {{.depth = unwound->depth, .exact = exact}, .codes = codes};
  locate_unwound(unwound, codes);
  uint32_t all = all_of(&stack);
  uint32_t kept = 0;
  state_lock();
  uint32_t index = whole ? add(&stack, all, all, &kept) : site_of(&stack, &kept);
  state_unlock();
  return whole && kept != all ? 0 : index;
}

uint32_t site_of_stack(const struct stack *stack, bool exact) {
  return site_of_unwound(stack, exact, false);
}

uint32_t site_of_whole_stack(const struct stack *stack) {
  return site_of_unwound(stack, false, true);
}

uint32_t site_with_python(uint32_t native) {
  struct python_frame running[PYTHON_DEPTH];
  struct mpidbg_python_frame lines[PYTHON_DEPTH];
  unsigned depth = native ? python_stack(running, PYTHON_DEPTH) : 0;
  if (!depth)
    return native;
  struct frames stack = {{.depth = depth, .native = native, .is_python = true}, .python = lines};
  state_lock();
  python_lines(running, depth, lines);
  uint32_t index = site_of(&stack, &(uint32_t){0});
  state_unlock();
  return index ? index : native;
}

/* The second half of their share is for short stacks. */
static uint32_t intern_allocation(const struct frames *stack) {
  uint32_t share = pool.table->capacity / ALLOCATION_SHARE;
  uint32_t mask = innermost(stack, all_of(stack), KEPT_OF_RECURSION, function_of);
  uint32_t index = find(stack, mask);
  if (!index && of_allocations >= share / 2)
    index = find(stack, mask = innermost(stack, mask, SHORT_ALLOCATION_DEPTH, module_of));
  if (!index && of_allocations < share && (index = intern(stack, mask, 0)))
    of_allocations++;
  return index;
}

uint32_t site_of_allocation(const struct stack *unwound, const struct mpidbg_python_frame *lines,
                            unsigned python_depth) {
  struct code codes[MPIDBG_STACK_DEPTH];
  locate_unwound(unwound, codes);
  state_lock();
  uint32_t index = intern_allocation(&(struct frames){{.depth = unwound->depth}, .codes = codes});
  if (index && python_depth)
    index = intern_allocation(&(struct frames){
        {.depth = python_depth, .native = index, .is_python = true}, .python = lines});
  state_unlock();
  return index;
}

uint32_t site_of_places(const struct source_place *places, unsigned depth) {
  struct mpidbg_python_frame lines[MPIDBG_STACK_DEPTH];
  struct frames stack = {{.depth = depth, .is_python = true}, .python = lines};
  state_lock();
  for (unsigned i = 0; i < depth; i++)
    lines[i] = (struct mpidbg_python_frame){string_intern(places[i].file),
                                            string_intern(places[i].function), places[i].line, 0};
  uint32_t index = intern(&stack, all_of(&stack), 0);
  state_unlock();
  return index;
}

uint32_t site_here(uintptr_t pc) {
  struct stack stack;
  stack_take(&stack, pc);
  return site_with_python(site_of_stack(&stack, false));
}
