#include "check/window_memory.h"

#include "base/memory_maps.h"
#include "heap/allocator.h"
#include "heap/bypass.h"
#include "heap/inflight_filter.h"
#include "mpi/events.h"
#include "order/log.h"
#include "order/windows.h"
#include "record/buffer_events.h"
#include "record/describe.h"
#include "record/epoch_state.h"
#include "record/observation.h"
#include "stack/python.h"
#include "stack/site.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_BLOCKS = 1 << 16, MOST_LOCALS = 64 };

/* A heap block in which a window has memory. */
struct piece {
  uint32_t window; /* 0 while it is free */
  uint32_t count;  /* of its parts that are attached, or else the next free one */
  uintptr_t block;
  struct step given;
  struct range bytes; /* of the window, around all of those parts */
};

struct local {
  uint32_t window;
  struct step given;
  uintptr_t base;
  struct scope scope;
};

static struct scratch pieces;
static struct map by_block;
static uint32_t last_piece, first_free_piece;
static struct local locals[MOST_LOCALS];
static uint32_t local_count;
static bool has_lost_any; /* so that a call looks at its window only in a job with that fault */

static struct piece *piece_at(uint32_t index) { return (struct piece *)pieces.data + index; }

static bool is_of_window(uint32_t index, const void *window) {
  return !window || piece_at(index)->window == *(const uint32_t *)window;
}

static bool add_piece(uint32_t window, uintptr_t block, struct step given, struct range bytes) {
  uint32_t index = map_find(&by_block, block, is_of_window, &window);
  if (index) {
    struct piece *piece = piece_at(index);
    piece->count++;
    piece->bytes =
        (struct range){MIN(piece->bytes.low, bytes.low), MAX(piece->bytes.high, bytes.high)};
    return true;
  }
  index = first_free_piece ? first_free_piece : last_piece + 1;
  if (index > MOST_BLOCKS || !scratch_reserve(&pieces, (index + 1) * sizeof(struct piece)) ||
      !map_add(&by_block, block, index))
    return false;
  first_free_piece = first_free_piece ? piece_at(index)->count : 0;
  last_piece = MAX(last_piece, index);
  *piece_at(index) = (struct piece){window, 1, block, given, bytes};
  inflight_counts[inflight_slot_of_block(block)]++;
  return true;
}

static void remove_piece(uint32_t index) {
  struct piece *piece = piece_at(index);
  inflight_counts[inflight_slot_of_block(piece->block)]--;
  map_remove(&by_block, piece->block, index);
  *piece = (struct piece){.count = first_free_piece};
  first_free_piece = index;
}

static void remove_local(uint32_t index) { locals[index] = locals[--local_count]; }

static void report(enum mpidbg_memory_fault fault, uint32_t window, struct step given,
                   uint32_t site, const struct call *use) {
  struct mpidbg_observation seen = {
      .kind = use ? MPIDBG_OBSERVED_BAD_WINDOW : MPIDBG_OBSERVED_WINDOW_MEMORY_FREED,
      .site = site,
      .posted = operation_of_step(given, window),
      .details.bad_window.fault = fault,
  };
  if (use)
    seen.current = operation_of_step(step_of(use, -1), window);
  observation_report(&seen);
}

/* Only the logs show whether other ranks still reach freed memory. There, freeing it is a write
 * that lasts until the window lets go of it. */
static void log_loss(uint32_t window, struct mpidbg_action action) {
  enum { LOSS_TICKET = 2 }; /* which log_ticket() never gives */
  if (!logged_window(window))
    return;
  action.ticket = LOSS_TICKET;
  windows_locate_own(&action, window);
  action.flags = 0; /* no lock makes it safe */
  log_append_slowly(action);
}

void window_memory_release(const void *block, void *pc) {
  if (LIKELY(!__atomic_load_n(&by_block.count, __ATOMIC_RELAXED)))
    return;
  int saved_errno = errno;
  bool paused = false;
  on_shim_entered(&paused);
  state_lock();
  bool is_in_window = map_get(&by_block, (uintptr_t)block);
  state_unlock();
  uint32_t site = is_in_window ? site_here((uintptr_t)pc) : 0;
  state_lock();
  for (uint32_t index; is_in_window && (index = map_get(&by_block, (uintptr_t)block));) {
    struct piece piece = *piece_at(index);
    struct window *window = window_at(piece.window);
    remove_piece(index);
    report(MPIDBG_MEMORY_FREED, piece.window, piece.given, site, NULL);
    log_loss(piece.window, (struct mpidbg_action){.kind = MPIDBG_ACTION_ACCESS,
                                                  .access = MPIDBG_ACCESS_FREE,
                                                  .site = site,
                                                  .offset = piece.bytes.low,
                                                  .length = piece.bytes.high - piece.bytes.low,
                                                  .count = 1});
    if (window && !window->lost_memory.call) {
      window->lost_memory = piece.given;
      window->freed_at = site;
      has_lost_any = true;
    }
  }
  state_unlock();
  on_shim_left(paused);
  errno = saved_errno;
}

static bool has_open_epoch(const struct window *window) {
  return window->locks.count || window->lock_all.call || window->start.call || window->post.call ||
         window->first_operation.call;
}

/* Memory may go once a window is never used again, even if that is not freed. */
static RARE void examine_use(const struct call *call, bool lets_go) {
  state_lock();
  struct window *window = window_at(call->comm);
  if (window && window->lost_memory.call) {
    bool is_idle = lets_go && (!has_open_epoch(window) || comm_at(call->comm)->size == 1);
    log_loss(call->comm, (struct mpidbg_action){.kind = MPIDBG_ACTION_FINISH});
    report(is_idle ? MPIDBG_MEMORY_FREED_IDLE : MPIDBG_MEMORY_FREED, call->comm,
           window->lost_memory, window->freed_at, call);
    window->lost_memory.call = 0;
  }
  for (uint32_t i = local_count; i--;) {
    if (locals[i].window != call->comm || !scope_has_ended(&locals[i].scope, call->trace))
      continue;
    report(MPIDBG_MEMORY_RETURNED, call->comm, locals[i].given, locals[i].given.site, call);
    remove_local(i);
  }
  state_unlock();
}

static void note_use(const struct call *call, bool lets_go) {
  if (UNLIKELY(__atomic_load_n(&local_count, __ATOMIC_RELAXED) || has_lost_any))
    examine_use(call, lets_go);
}

static void forget(uint32_t window) {
  for (uint32_t index = 1; by_block.count && index <= last_piece; index++)
    if (piece_at(index)->window == window)
      remove_piece(index);
  for (uint32_t i = local_count; i--;)
    if (locals[i].window == window)
      remove_local(i);
}

SUBSCRIBER(window_memory, on_window_synchronising)
(const struct call *call, const struct window_sync *sync) {
  if (sync->kind == SYNC_FLUSH || sync->kind == SYNC_FLUSH_LOCAL || !call->comm)
    return;
  note_use(call, sync->kind == SYNC_FREE);
  if (sync->kind == SYNC_FREE) { /* an attribute's callback may free the memory within that call */
    state_lock();
    forget(call->comm);
    state_unlock();
  }
}

SUBSCRIBER(window_memory, on_comm_forgotten)(uint32_t comm) {
  if (comm_at(comm)->kind == MPIDBG_COMM_WINDOW)
    forget(comm);
}

static void follow(const struct call *call, uint32_t window, const struct window_memory *memory) {
  if (!window_at(window) || memory->bytes <= 0)
    return;
  const struct region *region = region_of((int64_t)memory->base);
  struct step given = step_of(call, -1);
  struct scope scope = {0};
  int64_t first = memory->flavour == WINDOW_DYNAMIC ? (int64_t)memory->base : 0;
  struct range bytes = {first, first + MIN(memory->bytes, ADDRESS_LIMIT)};
  if (region->kind == REGION_STACK)
    scope = scope_of((int64_t)memory->base, call->trace);
  if (scope.slot && local_count < MOST_LOCALS)
    locals[local_count++] = (struct local){window, given, memory->base, scope};
  else if (scope.slot ||
           (region->kind == REGION_HEAP && !add_piece(window, region->low, given, bytes)))
    note_gap(MPIDBG_GAP_WINDOW_MEMORY);
}

SUBSCRIBER(window_memory, on_window_created)
(const struct call *call, MPI_Win window, const struct window_memory *memory) {
  if (memory->flavour != WINDOW_GIVEN)
    return;
  state_lock();
  follow(call, comm_find(WINDOW_KEY(window)), memory);
  state_unlock();
}

SUBSCRIBER(window_memory, on_window_attached)
(const struct call *call, const struct window_memory *memory) {
  note_use(call, false);
  state_lock();
  follow(call, call->comm, memory);
  state_unlock();
}

SUBSCRIBER(window_memory, on_window_detached)(const struct call *call, uintptr_t base) {
  if (level < MPIDBG_LEVEL_CHECK)
    return;
  note_use(call, true);
  state_lock();
  const struct region *region = region_of((int64_t)base);
  uint32_t index =
      region->kind == REGION_HEAP ? map_find(&by_block, region->low, is_of_window, &call->comm) : 0;
  if (index && !--piece_at(index)->count)
    remove_piece(index);
  for (uint32_t i = local_count; i--;)
    if (locals[i].window == call->comm && locals[i].base == base)
      remove_local(i);
  state_unlock();
}

/* Some programs expose all of their memory, from MPI_BOTTOM on. */
static bool is_null(const struct window_memory *memory) {
  const char *maps = memory->base < page_bytes() ? memory_maps_read() : NULL;
  return maps && memory->base + memory->bytes <= strtoull(maps, NULL, 16);
}

static uintptr_t first_break; /* libraries' constructors may have blocks below it that we missed */

__attribute__((constructor)) static void note_break(void) { first_break = (uintptr_t)sbrk(0); }

/* Whether an address in no live block is where glibc had one. Such a block comes after the word
 * with its size, either below the break or at the start of a mapping that has gone with it. */
static bool was_heap_block(const struct window_memory *memory) {
  enum { HEADER = 16, FLAGS = 7 };
  uintptr_t base = memory->base, end = (uintptr_t)sbrk(0);
  uint64_t size = 0;
  if (!heap_is_visible() || !heap_is_glibcs() || blocks_were_dropped() || base % HEADER)
    return false;
  if (!memory_is_mapped(base))
    return base % page_bytes() == HEADER;
  return first_break < base && base < end && memory_fetch(&size, base - sizeof size, sizeof size) &&
         !((size &= ~(uint64_t)FLAGS) % HEADER) && size >= (uint64_t)memory->bytes &&
         size <= end - base + HEADER;
}

static void report_given(const struct call *call, enum mpidbg_memory_fault fault) {
  struct mpidbg_observation seen = observation_of_call(MPIDBG_OBSERVED_BAD_WINDOW, call, RECV);
  seen.details.bad_window.fault = fault;
  observation_report(&seen);
}

SUBSCRIBER(window_memory, on_window_memory_given)
(const struct call *call, const struct window_memory *memory) {
  if (level < MPIDBG_LEVEL_CHECK || memory->bytes <= 0)
    return;
  /* Findings show the memory as the call's buffer, which in its real record it is not. */
  struct mpidbg_call record = *call->record;
  struct call described = *call;
  described.record = &record;
  state_lock();
  uint32_t byte = describe_operand(&described, RECV, (void *)memory->base, memory->bytes, mpi.byte);
  struct buffer_argument argument = {memory->base, memory->bytes, byte, .role = RECV};
  struct footprint footprint;
  bool is_unknown = false;
  if (is_null(memory)) {
    report_given(&described, MPIDBG_MEMORY_NULL);
  } else if (byte && !python_present && argument_footprint(&argument, &footprint)) {
    struct region region = argument_locate(&argument, &footprint);
    is_unknown = region.kind == REGION_UNKNOWN;
    on_memory_exposed(&described, &argument, &footprint, &region);
  }
  state_unlock();
  if (is_unknown && !argument.faulty && was_heap_block(memory) && !bypass_look()) {
    state_lock();
    report_given(&described, MPIDBG_MEMORY_GONE);
    state_unlock();
  }
}
