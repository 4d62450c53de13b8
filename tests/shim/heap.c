/* The table of heap blocks and the filter of buffers in flight, against a list of blocks. The
 * addresses are made up, since neither reads the blocks. And the marks of protected pages. */
#include "property.h"

#include "base/memory.h"
#include "heap/blocks.h"
#include "heap/inflight_filter.h"
#include "heap/mprotected.h"

#include <sys/mman.h>

enum { BLOCKS = 300, GRAIN = 1 << GRAIN_BITS };

static struct block blocks[BLOCKS];
static bool is_live[BLOCKS];

/* End to end or with gaps, and with sizes at the borders of the tiers. */
static void lay_out_blocks(void) {
  uintptr_t next = (uintptr_t)random_between(1, INT64_C(1) << 42) * GRAIN;
  for (int i = 0; i < BLOCKS; i++) {
    int64_t border = (INT64_C(1) << TIER_BITS * random_between(1, 8)) + random_between(-1, 1);
    blocks[i] = (struct block){next, one_in(6) ? border : random_size(one_in(8) ? 34 : 13)};
    next += (blocks[i].bytes + GRAIN - 1) / GRAIN * GRAIN + (one_in(2) ? random_size(6) * GRAIN : 0);
  }
}

static void check_address(uintptr_t address) {
  struct block expected = {0};
  for (int i = 0; i < BLOCKS; i++)
    if (is_live[i] && address - blocks[i].start < blocks[i].bytes)
      expected = blocks[i];
  struct block found = block_around(address, one_in(2));
  CHECK(found.bytes == expected.bytes && (!found.bytes || found.start == expected.start));
  CHECK(block_look_up(address, false) == (address == expected.start ? expected.bytes : 0));
}

PROPERTY(each_address_leads_to_its_block) {
  lay_out_blocks();
  for (int step = 0; step < 2000; step++) {
    int64_t i = random_between(0, BLOCKS - 1);
    struct block block = blocks[i];
    if (!is_live[i])
      block_note((const void *)block.start, block.bytes);
    else if (one_in(2) || !block_forget_quickly(block.start))
      CHECK(block_look_up(block.start, true) == block.bytes);
    is_live[i] = !is_live[i];
    int64_t bytes = (int64_t)block.bytes;
    int64_t offsets[] = {-1, 0, random_between(0, bytes), bytes - 1, bytes};
    for (size_t j = 0; j < COUNT_OF(offsets); j++)
      check_address(block.start + offsets[j]);
  }
  CHECK(!blocks_were_dropped());
}

PROPERTY(a_wild_pointer_is_no_block) {
  uintptr_t start = (uintptr_t)random_between(1, INT64_C(1) << 42) * GRAIN;
  block_note((const void *)start, 64);
  block_note(NULL, 64);
  for (int trial = 0; trial < 1000; trial++) {
    uintptr_t wild = trial ? random_word() >> random_between(0, 20) : 0;
    CHECK(!block_around(wild, true).bytes && !block_look_up(wild, true));
    CHECK(!block_forget_quickly(wild));
  }
  CHECK(!block_around(start | UINT64_C(1) << ADDRESS_BITS, false).bytes);
  CHECK(block_look_up(start, false) == 64);
}

static unsigned slot_of(struct block block, int64_t overrun) {
  struct region region = {(int64_t)block.start, (int64_t)(block.start + block.bytes), .kind = REGION_HEAP};
  return inflight_slot(&region, region.high + overrun);
}

static int count_suspects(void) {
  int count = 0;
  for (int i = 0; i < BLOCKS; i++)
    count += inflight_may_be_in((const void *)blocks[i].start);
  return count;
}

PROPERTY(the_filter_misses_no_buffer_and_clears_most_blocks) {
  enum { IN_USE = 20 };
  unsigned buffers[IN_USE] = {0};
  lay_out_blocks();
  for (int step = 0; step < 500; step++) {
    int64_t i = random_between(0, IN_USE - 1);
    if (buffers[i] && one_in(2)) {
      inflight_counts[slot_of(blocks[i], 0)]--;
      buffers[i]--;
    } else {
      inflight_counts[slot_of(blocks[i], 0)]++;
      buffers[i]++;
    }
    for (i = 0; i < IN_USE; i++)
      CHECK(!buffers[i] || inflight_may_be_in((const void *)blocks[i].start));
  }
  int suspects = count_suspects();
  CHECK(suspects < 2 * IN_USE);
  inflight_counts[inflight_slot(&(struct region){16, 32, .kind = REGION_STACK}, 32)]++;
  CHECK(count_suspects() == suspects);
  inflight_counts[slot_of(blocks[0], 1)]++; /* it runs over into any of the others */
  CHECK(count_suspects() == BLOCKS);
}

PROPERTY(a_page_is_ordinary_unless_it_is_protected_now) {
  enum { PAGES = 2000, ORDINARY = PROT_READ | PROT_WRITE };
  static bool is_protected[PAGES];
  int64_t page = (int64_t)page_bytes();
  int64_t start = (int64_t)(uintptr_t)memory_allocate(PAGES * page);
  for (int step = 0; step < 1000; step++) {
    int64_t first = random_between(0, PAGES - 1);
    int64_t count = random_between(1, MIN(PAGES - first, 64));
    struct range pages = {start + first * page, start + (first + count) * page};
    int protections[] = {ORDINARY, ORDINARY, ORDINARY, PROT_READ, PROT_NONE};
    int protection = protections[random_between(0, COUNT_OF(protections) - 1)];
    CHECK(mprotect((void *)pages.low, count * page, protection) == 0);
    /* Pages also become ordinary unseen, as when they are unmapped and mapped again. */
    if (protection != ORDINARY || one_in(2))
      mprotected_note(pages, protection);
    memset(is_protected + first, protection != ORDINARY, count);

    int64_t low = random_between(0, PAGES * page - 1);
    int64_t last = random_between(low, MIN(low + 40 * page, PAGES * page - 1));
    bool has_protected = memchr(is_protected + low / page, true, last / page - low / page + 1);
    CHECK(pages_are_ordinary(start + low, start + last + 1) == !has_protected);
  }
}
