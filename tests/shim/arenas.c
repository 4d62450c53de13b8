/* The shim's own allocators. Each block is filled with its number, so that two which overlap show.
 * Their memory comes from the kernel, where AddressSanitizer has no red zones. */
#include "property.h"

#include "base/memory.h"
#include "base/texts.h"
#include "base/words.h"
#include "heap/bootstrap.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static bool is_filled(const void *block, int byte, size_t bytes) {
  const unsigned char *start = block;
  return !bytes || (start[0] == byte && memcmp(start, start + 1, bytes - 1) == 0);
}

PROPERTY(scratch_keeps_its_contents_as_it_grows) {
  struct scratch scratch = {0};
  for (size_t used = 0, more; used < 1 << 20; used += more) {
    more = random_size(16);
    CHECK(scratch_reserve(&scratch, used + more) && scratch.data);
    CHECK(is_filled(scratch.data, 7, used) && is_filled((char *)scratch.data + used, 0, more));
    memset((char *)scratch.data + used, 7, more);
  }
  scratch_release(&scratch);
  CHECK(!scratch.data && !scratch.bytes);
}

PROPERTY(reserved_memory_is_usable_as_far_as_it_is_committed) {
  enum { ARRAYS = 6, MOST_PAGES = 200 };
  char *arrays[ARRAYS];
  size_t pages[ARRAYS], committed[ARRAYS] = {0};
  for (int i = 0; i < ARRAYS; i++)
    CHECK((arrays[i] = memory_reserve((pages[i] = random_between(2, MOST_PAGES)) * page_bytes())));
  for (int step = 0; step < 60; step++) {
    int i = (int)random_between(0, ARRAYS - 1);
    CHECK(is_filled(arrays[i], i + 1, committed[i]));
    size_t more = random_size(17);
    committed[i] = MIN(committed[i] + more, (pages[i] - 1) * page_bytes());
    CHECK(memory_commit(arrays[i], committed[i]));
    memset(arrays[i], i + 1, committed[i]);
    char byte;
    CHECK(!memory_fetch(&byte, (uintptr_t)arrays[i] + page_round_up(committed[i]), 1));
  }
}

PROPERTY(blocks_of_words_never_overlap_and_are_used_again) {
  enum { BLOCKS = 200, LONGEST_BITS = 11 };
  static char data[1 << LONGEST_BITS];
  uint32_t blocks[BLOCKS] = {0};
  size_t sizes[BLOCKS];
  open_state_file();
  for (int step = 0; step < 20000; step++) {
    int i = (int)random_between(0, BLOCKS - 1);
    if (blocks[i]) {
      CHECK(is_filled(words_at(blocks[i]), i, sizes[i]));
      words_release(blocks[i], sizes[i]);
    }
    sizes[i] = random_size(LONGEST_BITS);
    CHECK((blocks[i] = words_store(memset(data, i, sizes[i]), sizes[i])));
  }
  CHECK(word_pool.table->used * sizeof(uint64_t) < BLOCKS * sizeof data);
}

PROPERTY(equal_texts_are_stored_once) {
  enum { TEXTS = 300 };
  uint32_t blocks[TEXTS] = {0};
  open_state_file();
  for (int step = 0; step < 3000; step++) {
    char text[TEXTS + 1];
    int i = (int)random_between(0, TEXTS - 1);
    snprintf(text, sizeof text, "%0*d", i, i);
    uint32_t block = string_intern(text);
    const struct mpidbg_text *head = words_at(block);
    CHECK(block && head->bytes == strlen(text) && memcmp(head + 1, text, head->bytes) == 0);
    CHECK(!blocks[i] || blocks[i] == block);
    blocks[i] = block;
  }
}

/* As a reader finds it: through the table's extents in the file. */
static uint64_t read_from_file(const struct mpidbg_table *table, uint32_t index) {
  char path[64];
  uint64_t value = 0;
  uint64_t offset = (uint64_t)index * table->record_bytes;
  const struct mpidbg_extent *extent = table->extents;
  for (; offset >= extent->bytes; extent++)
    offset -= extent->bytes;
  CHECK(extent < table->extents + table->extent_count);
  snprintf(path, sizeof path, "%d.0.state", getpid());
  int fd = open(path, O_RDONLY);
  CHECK(pread(fd, &value, sizeof value, (off_t)(extent->offset + offset)) == sizeof value);
  close(fd);
  return value;
}

PROPERTY(a_pool_fills_up_recovers_and_shows_in_the_file) {
  enum { CAPACITY = 3000, RECORD_WORDS = 5 };
  static uint64_t model[CAPACITY];
  struct pool pool;
  uint32_t taken = 0;
  open_state_file();
  pool_init(&pool, MPIDBG_TABLE_REQUESTS, sizeof(uint64_t[RECORD_WORDS]), sizeof(uint32_t), CAPACITY);
  for (int step = 0; step < 10000; step++) {
    uint32_t index = random_between(1, CAPACITY - 1);
    if (model[index] && one_in(3)) {
      pool_give(&pool, index);
      model[index] = 0;
      taken--;
    } else if ((index = pool_take(&pool))) {
      CHECK(index < CAPACITY && !model[index]);
      ((uint64_t *)pool.records)[index * RECORD_WORDS] = model[index] = random_word() | 1;
      taken++;
    } else {
      CHECK(taken == CAPACITY - 1);
    }
    if (one_in(20)) /* so that the two tables' extents alternate in the file */
      CHECK(words_store(model, 512));
  }
  CHECK(pool.table->used == CAPACITY && pool.table->extent_count > 1);
  for (uint32_t index = 1; index < CAPACITY; index++)
    CHECK(!model[index] || read_from_file(pool.table, index) == model[index]);
}

PROPERTY(the_bootstrap_arena_hands_out_zeroed_blocks_until_it_is_full) {
  static struct bootstrap arena;
  for (;;) {
    size_t bytes = random_size(8);
    char *block = bootstrap_allocate(&arena, bytes);
    if (!block) {
      CHECK(arena.used + bytes > BOOTSTRAP_BYTES);
      break;
    }
    CHECK((uintptr_t)block % BOOTSTRAP_ALIGNMENT == 0 && is_filled(block, 0, bytes));
    CHECK(bootstrap_owns(&arena, block) && bootstrap_bytes_from(&arena, block) >= bytes);
    memset(block, 1, bytes);
  }
  CHECK(!bootstrap_allocate(&arena, SIZE_MAX));
  CHECK(!bootstrap_owns(&arena, NULL) && !bootstrap_owns(&arena, &arena.used));
}
