#include "watch/page_protection.h"

#include "base/memory.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each range may split a mapping in three, and a process gets about 65,000 mappings. */
enum { MOST_RANGES = 8000, MOST_STRETCHES = 1 << 20, OPEN = PROT_READ | PROT_WRITE };

static const int protections[] = {[MPIDBG_ROLE_SEND] = PROT_READ, [MPIDBG_ROLE_RECV] = PROT_NONE};

static int keys[2];
static bool has_keys;

/* All by role, and all but `filled` in pages. `touched` leaves out whole pages that have keys. */
static struct ranges filled[2], whole[2], touched[2], keyed[2], raised[2];
static bool edges_up;
static uint64_t generation;

/* Past our own mprotect(), which is for the program's calls. */
static void protect(struct range pages, int protection) {
  syscall(SYS_mprotect, pages.low, pages.high - pages.low, protection);
}

/* Pieces of a mapping that are first written while a key keeps them apart never join again, and
 * mremap() then fails. So the kernel is made to write, with an operation that changes nothing. */
static void touch(int64_t address) {
  static int nobody_waits;
  syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0L, address,
          FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 1));
}

static void set_key(struct range pages, int key) {
  if (key)
    touch(pages.low);
  syscall(SYS_pkey_mprotect, pages.low, pages.high - pages.low, OPEN, key);
}

bool protection_allocate_keys(void) {
#if defined(__x86_64__)
  keys[MPIDBG_ROLE_SEND] = pkey_alloc(0, PKEY_DISABLE_WRITE);
  keys[MPIDBG_ROLE_RECV] = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  has_keys = keys[MPIDBG_ROLE_SEND] > 0 && keys[MPIDBG_ROLE_RECV] > 0;
#endif
  return has_keys;
}

void protection_disable_keys(void) { has_keys = false; }

void protection_open_keys(bool open) {
  if (has_keys) {
    pkey_set(keys[MPIDBG_ROLE_SEND], open ? 0 : PKEY_DISABLE_WRITE);
    pkey_set(keys[MPIDBG_ROLE_RECV], open ? 0 : PKEY_DISABLE_ACCESS);
  }
}

void protection_plan_begin(void) {
  for (int role = 0; role < 2; role++)
    filled[role].count = whole[role].count = touched[role].count = 0;
}

struct addition {
  enum mpidbg_role role;
  bool has_edges;
};

static bool add_stretch(struct addition *addition, struct range bytes, bool is_filled) {
  struct range outer = range_outer_pages(bytes);
  struct ranges *list = is_filled ? &filled[addition->role] : &touched[addition->role];
  addition->has_edges |= !is_filled || bytes.low != outer.low || bytes.high != outer.high;
  return list->count < MOST_STRETCHES && ranges_add(list, is_filled ? bytes : outer);
}

static bool add_run(const struct mpidbg_run *run, void *context) {
  int64_t page = (int64_t)page_bytes();
  if (run->count > 1 && run->length < 2 * page && run->stride - run->length < page)
    return !add_stretch(context, (struct range){run->offset, run_end(run)}, false);
  for (int64_t block = 0, at = run->offset; block < run->count; block++, at += run->stride)
    if (!add_stretch(context, (struct range){at, at + run->length}, true))
      return true;
  return false;
}

int protection_plan_add(const struct footprint *footprint, enum mpidbg_role role) {
  struct addition addition = {role, false};
  if (footprint_visit(footprint, footprint->low, footprint->high, add_run, &addition))
    return 0;
  return addition.has_edges ? PLANNED_WITH_EDGES : PLANNED;
}

void protection_plan_add_edges(struct range range) {
  ranges_add(&touched[MPIDBG_ROLE_RECV], range_outer_pages(range));
}

/* Buffers that lie end to end count as one, which spares a protection for each seam. */
static bool plan_pages(int role) {
  bool fits = true;
  ranges_normalize(&filled[role]);
  for (size_t i = 0; fits && i < filled[role].count; i++) {
    struct range outer = range_outer_pages(*range_at(&filled[role], i));
    struct range inner = range_inner_pages(*range_at(&filled[role], i));
    if (inner.low >= inner.high)
      inner = (struct range){outer.high, outer.high};
    fits = ranges_add(&whole[role], inner) &&
           ranges_add(&touched[role], has_keys ? (struct range){outer.low, inner.low} : outer) &&
           ranges_add(&touched[role], (struct range){inner.high, outer.high});
  }
  return fits;
}

static void key_the_difference(const struct ranges *pages, const struct ranges *without, int key) {
  static struct ranges difference;
  ranges_subtract(pages, without, &difference);
  for (size_t i = 0; i < difference.count; i++)
    set_key(*range_at(&difference, i), key);
}

/* Only what differs: a million pages take milliseconds. */
static void move_keys(void) {
  for (int role = 0; role < 2; role++)
    key_the_difference(&keyed[role], &whole[role], 0);
  for (int role = 0; role < 2; role++) {
    key_the_difference(&whole[role], &keyed[role], keys[role]);
    struct ranges spare = keyed[role];
    keyed[role] = whole[role];
    whole[role] = spare;
    whole[role].count = 0;
  }
}

bool protection_plan_end(void) {
  bool fits = true;
  for (int role = 0; role < 2; role++) {
    fits &= plan_pages(role);
    struct ranges *lists[] = {&whole[role], &touched[role]};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
      ranges_normalize(lists[i]);
      fits &= lists[i]->count <= MOST_RANGES;
      lists[i]->count = MIN(lists[i]->count, MOST_RANGES);
    }
  }
  if (has_keys)
    move_keys();
  generation++;
  return fits;
}

void protection_apply(bool edges, const struct ranges *spared) {
  for (int role = 0; role < 2; role++)
    ranges_subtract(edges ? &touched[role] : &whole[role], spared, &raised[role]);
  edges_up = edges;
  generation++;
  for (int role = 0; role < 2; role++)
    for (size_t i = 0; i < raised[role].count; i++)
      protect(*range_at(&raised[role], i), protections[role]);
}

void protection_lift(void) {
  for (int role = 0; role < 2; role++) {
    for (size_t i = 0; i < raised[role].count; i++)
      protect(*range_at(&raised[role], i), OPEN);
    generation += raised[role].count;
    raised[role].count = 0;
  }
  edges_up = false;
}

void protection_remove_keys(struct range pages) { set_key(pages, 0); }

bool protection_covers_edges(void) { return edges_up; }

bool protection_is_applied(void) { return raised[0].count || raised[1].count; }

bool protection_covers(struct range range) {
  return ranges_touch(&raised[0], range) || ranges_touch(&raised[1], range);
}

bool protection_has_key_on(struct range range) {
  return ranges_touch(&keyed[0], range) || ranges_touch(&keyed[1], range);
}

uint64_t protection_generation(void) { return generation; }

void protection_open_page(int64_t page) {
  protect((struct range){page, page + (int64_t)page_bytes()}, OPEN);
}

void protection_close_page(int64_t page) {
  struct range range = {page, page + (int64_t)page_bytes()};
  int role = ranges_touch(&raised[MPIDBG_ROLE_RECV], range) ? MPIDBG_ROLE_RECV : MPIDBG_ROLE_SEND;
  generation++;
  if (ranges_touch(&raised[role], range))
    protect(range, protections[role]);
  for (role = 0; role < 2; role++)
    if (ranges_touch(&keyed[role], range))
      set_key(range, keys[role]);
}
