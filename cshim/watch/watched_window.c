#include "watch/watched_window.h"

#include "base/memory_maps.h"
#include "base/process.h"
#include "comms/comm.h"
#include "heap/mprotected.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "order/log.h"
#include "order/windows.h"
#include "types/datatype.h"
#include "watch/budget.h"
#include "watch/page_protection.h"
#include "watch/state.h"

RUNS_AFTER(windows);

enum { MOST_PARTS = 256 };

struct part {
  struct range bounds;
  int64_t base;         /* of displacements */
  struct witness block; /* that its heap block is still there; without a word for other memory */
  uint32_t window;
  bool is_allocated, is_watched, has_lapsed;
};

static struct part parts[MOST_PARTS];
static size_t count, watched;
static bool is_stale;

size_t watched_windows_count(void) { return watched; }

/* It must stay what it is until we hear of its end, which rules out a mapping of the program's. */
static bool can_protect(struct part *part) {
  struct range bounds = part->bounds;
  if (!watch_start() || !(watching.means & MPIDBG_MEANS_STEPS) || !watching.peers_can_force ||
      watching.has_progress_thread || !pages_are_ordinary(bounds.low, bounds.high))
    return false;
  if (part->is_allocated)
    return memory_maps_is_writable_ram(bounds);
  const struct region *region = region_of(bounds.low);
  if (region->kind == REGION_HEAP)
    part->block = region->witness;
  bool lasts = region->kind == REGION_STATIC || part->block.word ||
               (region->kind == REGION_STACK && process_thread_id() == header->pid);
  return lasts && bounds.high <= region->high && memory_maps_is_ordinary(bounds);
}

/* Asking the kernel takes long, and a program may attach memory in its inner loop. */
static bool can_protect_within_budget(struct part *part) {
  budget_begin_window();
  if (!budget_can_protect())
    return false;
  int64_t since = budget_cpu_time();
  bool can = can_protect(part);
  budget_spend_protecting(since);
  return can;
}

static void add(uint32_t window, const struct window_memory *memory) {
  int64_t low = (int64_t)memory->base;
  if (!logged_window(window) || low <= 0 || memory->bytes <= 0 || memory->bytes > INT64_MAX - low)
    return;
  struct part part = {{low, low + memory->bytes},
                      memory->flavour == WINDOW_DYNAMIC ? 0 : low,
                      .window = window,
                      .is_allocated =
                          memory->flavour == WINDOW_ALLOCATED || memory->flavour == WINDOW_SHARED};
  /* In a shared window, the other ranks load and store too, and nobody sees that. */
  bool is_wanted = memory->flavour != WINDOW_SHARED && !header->control.by_site;
  bool is_attached = memory->flavour == WINDOW_DYNAMIC;
  if (count == MOST_PARTS ||
      !(is_attached ? can_protect_within_budget(&part) : can_protect(&part))) {
    header->log.unwatched += is_wanted;
    return;
  }
  watched += part.is_watched = is_wanted;
  parts[count++] = part;
  is_stale = true;
}

static void drop(size_t position) {
  watched -= parts[position].is_watched;
  parts[position] = parts[--count];
  is_stale = true;
}

SUBSCRIBER(watched_window, on_window_created)
(const struct call *call, MPI_Win window, const struct window_memory *memory) {
  (void)call;
  if (level < MPIDBG_LEVEL_WATCH)
    return;
  state_lock();
  add(comm_find(WINDOW_KEY(window)), memory);
  state_unlock();
}

SUBSCRIBER(watched_window, on_window_attached)
(const struct call *call, const struct window_memory *memory) {
  if (level < MPIDBG_LEVEL_WATCH)
    return;
  state_lock();
  add(call->comm, memory);
  state_unlock();
}

SUBSCRIBER(watched_window, on_window_detached)(const struct call *call, uintptr_t base) {
  state_lock();
  for (size_t i = count; i--;)
    if (parts[i].window == call->comm && parts[i].bounds.low == (int64_t)base)
      drop(i);
  state_unlock();
}

SUBSCRIBER(watched_window, on_comm_forgotten)(uint32_t comm) {
  for (size_t i = count; i--;)
    if (parts[i].window == comm)
      drop(i);
}

static bool is_freed(const struct part *part) {
  return part->block.word && !witness_holds(&part->block);
}

bool watched_windows_are_stale(void) {
  for (size_t i = count; i--;)
    if (is_freed(&parts[i]))
      drop(i);
  return is_stale;
}

void watched_windows_plan(void) {
  for (const struct part *part = parts; part < parts + count; part++)
    if (part->is_watched)
      protection_plan_add_edges(part->bounds);
  is_stale = false;
}

bool watched_windows_have_allocated(struct range range) {
  for (const struct part *part = parts; part < parts + count; part++)
    if (part->is_allocated && part->bounds.low <= range.low && range.high <= part->bounds.high)
      return true;
  return false;
}

static bool watches(const struct part *part, int64_t address) {
  return part->is_watched && part->bounds.low <= address && address < part->bounds.high &&
         !is_freed(part);
}

bool watched_windows_cover(int64_t address) {
  for (const struct part *part = parts; part < parts + count; part++)
    if (watches(part, address))
      return true;
  return false;
}

static struct mpidbg_action located(struct mpidbg_action access, const struct part *part,
                                    int64_t address) {
  access.offset = address - part->base;
  windows_locate_own(&access, part->window);
  return access;
}

void watched_windows_log(int64_t address, struct mpidbg_action access) {
  for (const struct part *part = parts; part < parts + count; part++)
    if (watches(part, address))
      log_append_slowly(located(access, part, address));
}

static void log_buffer(const struct call *call, const struct mpidbg_operand *buffer,
                       enum mpidbg_access kind) {
  struct mpidbg_action access = {.kind = MPIDBG_ACTION_ACCESS,
                                 .access = kind,
                                 .flags = MPIDBG_IS_INSTANT,
                                 .site = call->record->site,
                                 .call = call->record->call};
  /* An operation on the rank's own part could otherwise race with itself. */
  if (!(buffer->has & MPIDBG_HAS_DATA) || buffer->count <= 0 || buffer->peer < 0 ||
      buffer->peer == comm_at(call->comm)->rank)
    return;
  for (const struct part *part = parts; part < parts + count; part++)
    if (watches(part, (int64_t)buffer->address))
      windows_log_elements(located(access, part, (int64_t)buffer->address), buffer->count,
                           id_index(buffer->datatype));
}

/* MPI uses them until the operation is complete. That it does so now is all that is sure. */
void watched_windows_log_buffers(const struct call *call) {
  state_lock();
  log_buffer(call, &call->record->arguments.send, MPIDBG_ACCESS_ORIGIN);
  log_buffer(call, &call->record->arguments.recv, MPIDBG_ACCESS_RESULT);
  state_unlock();
}

void watched_windows_note_lapse(struct range range) {
  bool has_lapsed = false;
  for (struct part *part = parts; part < parts + count; part++)
    if (part->is_watched && ranges_meet(part->bounds, range)) {
      header->log.unwatched += !part->has_lapsed;
      has_lapsed = part->has_lapsed = true;
    }
  if (has_lapsed) /* a load that we miss may be a poll */
    log_append_slowly((struct mpidbg_action){.kind = MPIDBG_ACTION_POLL});
}

void watched_windows_remove_in(struct range range) {
  for (size_t i = count; i--;)
    if (ranges_meet(parts[i].bounds, range))
      drop(i);
}
