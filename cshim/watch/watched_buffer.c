#include "watch/watched_buffer.h"

#include "base/memory.h"
#include "base/memory_maps.h"
#include "base/process.h"
#include "comms/comm.h"
#include "heap/mprotected.h"
#include "heap/region.h"
#include "record/buffer.h"
#include "record/request.h"
#include "watch/budget.h"
#include "watch/debugger.h"
#include "watch/page_protection.h"
#include "watch/state.h"
#include "watch/watched_window.h"

struct watched_buffer {
  struct range bounds;
  uint32_t buffer;
  uint16_t stretches; /* that are protected one by one, or as many as fit here */
  uint8_t role;
  bool has_edges; /* or has not been planned yet */
  bool lapsed;
};

enum { MOST_SEPARATE_OBJECTS = 64, LARGE_BATCH = 256 };
enum { SITE_SEEN = 1, SITE_ASKED = 2, SITE_CHOSEN = 4 };

static struct scratch entries;
static size_t count, stretches;
static size_t unlapsed[2]; /* buffers that have not lapsed, by `has_edges` */
static bool plan_is_stale, keys_are_stale;
static struct scratch sites; /* a byte of SITE_ flags each */
static uint32_t followed_generation;

static struct watched_buffer *watched_at(size_t position) {
  return (struct watched_buffer *)entries.data + position;
}

size_t watched_count(void) { return count + watched_windows_count(); }

static uint8_t *site_flags(uint32_t site) {
  static uint8_t spare;
  return scratch_reserve(&sites, site + 1) ? (uint8_t *)sites.data + site : &spare;
}

static bool is_chosen(uint32_t site) {
  if (site && !(*site_flags(site) & SITE_ASKED))
    *site_flags(site) |= SITE_ASKED | (debugger_chooses(site) ? SITE_CHOSEN : 0);
  return *site_flags(site) & SITE_CHOSEN;
}

static bool is_wanted(uint32_t index) {
  const struct mpidbg_request *request = request_at(index);
  const struct mpidbg_control *control = &header->control;
  for (size_t slot = 0; slot < MPIDBG_WATCH_SLOTS; slot++)
    if (control->watched[slot] == request->number)
      return true;
  if (request->number <= control->watched_up_to)
    return true;
  if (!control->by_site)
    return level == MPIDBG_LEVEL_WATCH;
  bool chosen = is_chosen(request->site) || is_chosen(request->start_site);
  if (chosen)
    debugger_request_posted(index);
  return chosen;
}

/* Threads that MPI or glibc runs for a transfer use the buffer while the program is outside MPI. */
static bool moves_by_itself(const struct mpidbg_request *request) {
  uint32_t comm = id_index(request->arguments.comm);
  return (comm && comm_at(comm)->kind == MPIDBG_COMM_FILE) || watching.has_progress_thread;
}

/* Asking the kernel takes long, and longer with each range that is protected. */
static bool is_ordinary(struct range bounds) {
  if (!budget_can_protect())
    return false;
  int64_t since = budget_cpu_time();
  bool ordinary = memory_maps_is_ordinary(bounds);
  budget_spend_protecting(since);
  return ordinary;
}

static bool is_protectable(struct range bounds) {
  const struct region *region = region_of(bounds.low);
  if (!pages_are_ordinary(bounds.low, bounds.high))
    return false;
  if (watched_windows_have_allocated(bounds))
    return true;
  if (region->kind == REGION_STACK && !self.stack_checked) {
    self.stack_checked = true;
    self.stack_is_ordinary = memory_maps_is_ordinary(bounds); /* it may be executable */
  }
  if (bounds.high > region->high)
    return is_ordinary(bounds);
  return region->kind == REGION_STACK ? self.stack_is_ordinary : region->writable;
}

static bool stop_if_unprotectable(const struct mpidbg_run *run, void *examined) {
  /* Two variables of one size make a run whose gap is no memory of theirs. */
  for (int64_t block = 0; block < run->count; block++) {
    int64_t low = run->offset + block * run->stride;
    if (++*(int *)examined > MOST_SEPARATE_OBJECTS ||
        !is_protectable((struct range){low, low + run->length}))
      return true;
  }
  return false;
}

static bool can_protect(const struct buffer_argument *argument, const struct footprint *footprint) {
  if (argument->faulty || process_is_under_valgrind() ||
      (argument->role == MPIDBG_ROLE_RECV && !watching.peers_can_force))
    return false;
  return is_protectable((struct range){footprint->low, footprint->high}) ||
         !footprint_visit(footprint, footprint->low, footprint->high, stop_if_unprotectable,
                          &(int){0});
}

static bool count_stretches(const struct mpidbg_run *run, void *context) {
  int64_t *total = context;
  *total += run->stride - run->length < (int64_t)page_bytes() ? 1 : run->count;
  return *total >= UINT16_MAX;
}

static void add(uint32_t buffer, const struct mpidbg_request *request) {
  struct buffer_private *own = buffer_private(buffer);
  struct footprint footprint;
  if (own->watch_slot || !buffer_footprint(buffer, &footprint))
    return;
  struct range bounds = {footprint.low, footprint.high};
  const struct region *region = region_of(bounds.low);
  if (region->kind == REGION_STATIC && !region->writable)
    return; /* a constant, which nobody can write */
  header->watch.buffers++;
  if (bounds.high > region->high)
    budget_begin_window();
  bool is_too_costly = bounds.high > region->high && !budget_can_protect();
  if (moves_by_itself(request) || !can_protect(&own->argument, &footprint) ||
      !scratch_reserve(&entries, (count + 1) * sizeof(struct watched_buffer))) {
    header->watch.lapses[is_too_costly ? MPIDBG_LAPSE_COST : MPIDBG_LAPSE_MEMORY]++;
    return;
  }
  int64_t separate = 0;
  footprint_visit(&footprint, footprint.low, footprint.high, count_stretches, &separate);
  stretches += separate = MIN(separate, UINT16_MAX);
  *watched_at(count++) = (struct watched_buffer){bounds, buffer, separate,
                                                 .role = own->argument.role, .has_edges = true};
  own->watch_slot = count;
  unlapsed[true]++;
  budget_grant_batch(stretches);
  plan_is_stale = true;
}

void watched_update_request(uint32_t index) {
  const struct mpidbg_request *request = request_at(index);
  request_list_buffer(index);
  bool wanted = request->buffers && is_wanted(index) && watch_start();
  if (wanted && !(*site_flags(request->site) & SITE_SEEN)) {
    *site_flags(request->site) |= SITE_SEEN;
    budget_grant_site();
  }
  for (uint32_t buffer = request->buffers; buffer; buffer = buffer_at(buffer)->next)
    if (wanted)
      add(buffer, request);
    else
      watched_remove(buffer);
}

void watched_follow_control(void) {
  if (LIKELY(header->control.generation == followed_generation))
    return;
  followed_generation = header->control.generation;
  if (sites.data)
    memset(sites.data, 0, sites.bytes);
  for (uint32_t index = 1; index < request_pool.table->used; index++)
    if (request_at(index)->state == MPIDBG_REQUEST_ACTIVE)
      watched_update_request(index);
  /* Back to the fast path. */
  if (level < MPIDBG_LEVEL_WATCH && header->control.debugger == MPIDBG_DEBUGGER_GONE && !count)
    header->control.generation = followed_generation = 0;
}

void watched_remove(uint32_t buffer) {
  uint32_t place = buffer_private(buffer)->watch_slot;
  if (!place)
    return;
  unlapsed[watched_at(place - 1)->has_edges] -= !watched_at(place - 1)->lapsed;
  stretches -= watched_at(place - 1)->stretches;
  keys_are_stale |= protection_has_key_on(watched_at(place - 1)->bounds);
  *watched_at(place - 1) = *watched_at(--count);
  buffer_private(watched_at(place - 1)->buffer)->watch_slot = place;
  buffer_private(buffer)->watch_slot = 0;
  plan_is_stale = true;
}

void watched_remove_all(void) {
  watched_windows_remove_in(EVERYWHERE);
  while (count)
    watched_remove(watched_at(0)->buffer);
}

static void lapse(struct watched_buffer *watched, enum mpidbg_lapse cause) {
  if (!watched->lapsed) {
    watched->lapsed = true;
    unlapsed[watched->has_edges]--;
    header->watch.lapses[cause]++;
  }
}

void watched_remove_in(struct range pages) {
  watched_note_lapse(MPIDBG_LAPSE_MEMORY, pages, false);
  watched_windows_remove_in(pages);
  for (size_t i = count; i--;)
    if (ranges_meet(watched_at(i)->bounds, pages))
      watched_remove(watched_at(i)->buffer);
  watched_plan();
}

bool watched_have_stale_keys(void) { return keys_are_stale; }

void watched_plan(void) {
  if (!watched_windows_are_stale() && !plan_is_stale)
    return;
  /* Each wait in a batch would go through all the others. Without keys, none has to. */
  bool gives_up = count > LARGE_BATCH && !budget_can_protect();
  plan_is_stale = gives_up;
  keys_are_stale = false;
  protection_plan_begin();
  watched_windows_plan();
  for (size_t i = 0; i < count && !gives_up; i++) {
    struct watched_buffer *watched = watched_at(i);
    struct footprint footprint;
    int planned = buffer_footprint(watched->buffer, &footprint)
                      ? protection_plan_add(&footprint, watched->role)
                      : 0;
    if (watched_windows_have_allocated(watched->bounds)) /* see peer_copy.h */
      protection_plan_add_edges(watched->bounds);
    unlapsed[watched->has_edges] -= !watched->lapsed;
    watched->has_edges = planned != PLANNED;
    unlapsed[watched->has_edges] += !watched->lapsed;
    if (!planned)
      lapse(watched, MPIDBG_LAPSE_COST);
  }
  if (!protection_plan_end() || gives_up)
    watched_note_lapse(MPIDBG_LAPSE_COST, EVERYWHERE, false);
}

static int64_t byte_in(const struct watched_buffer *watched, struct range range) {
  struct footprint footprint;
  return ranges_meet(watched->bounds, range) && buffer_footprint(watched->buffer, &footprint)
             ? footprint_touches(&footprint, range.low, range.high)
             : 0;
}

uint32_t watched_find_violation(struct range range, bool is_write, int64_t *byte) {
  for (size_t i = 0; i < count; i++) {
    const struct watched_buffer *watched = watched_at(i);
    if ((is_write || watched->role == MPIDBG_ROLE_RECV) && (*byte = byte_in(watched, range)))
      return watched->buffer;
  }
  return 0;
}

void watched_note_lapse(enum mpidbg_lapse cause, struct range range, bool edges_only) {
  watched_windows_note_lapse(range);
  /* Those that have not lapsed are the newest. */
  for (size_t i = count; (unlapsed[true] || (unlapsed[false] && !edges_only)) && i--;) {
    struct watched_buffer *watched = watched_at(i);
    if (!watched->lapsed && (watched->has_edges || !edges_only) && byte_in(watched, range))
      lapse(watched, cause);
  }
}
