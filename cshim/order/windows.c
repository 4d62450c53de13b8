#include "order/windows.h"

#include "base/memory.h"
#include "base/words.h"
#include "calls.h"
#include "comms/comm.h"
#include "comms/members.h"
#include "mpi/events.h"
#include "order/log.h"
#include "order/meetings.h"
#include "types/datatype.h"
#include "types/footprint.h"
#include "types/signature.h"

#include <stdlib.h>

enum { MOST_RUNS = 1 << 14 };
enum epoch_message { POSTED, COMPLETED };

struct scratch logged_windows;

static void add_window(uint32_t index, const struct window_memory *memory) {
  uint32_t size = comm_at(index)->size;
  struct window_peer *peers = NULL;
  if (!index ||
      !scratch_reserve(&logged_windows, ((size_t)index + 1) * sizeof(struct logged_window)) ||
      !(peers = memory_allocate(size * sizeof *peers))) {
    header->log.skipped++;
    return;
  }
  if (!log_open(index, comm_at(index)->identity, memory->unit,
                memory->flavour == WINDOW_DYNAMIC ? -1 : memory->bytes)) {
    memory_release(peers, size * sizeof *peers);
    return;
  }
  for (uint32_t rank = 0; rank < size; rank++)
    peers[rank].world_rank = comm_world_rank(index, (int)rank);
  bool shares_memory = memory->flavour == WINDOW_SHARED && size > 1;
  ((struct logged_window *)logged_windows.data)[index] =
      (struct logged_window){peers, size, .shares_memory = shares_memory};
  if (shares_memory)
    log_share_memory(1);
}

SUBSCRIBER(windows, on_window_created)
(const struct call *call, MPI_Win handle, const struct window_memory *memory) {
  (void)call;
  if (level < MPIDBG_LEVEL_CHECK)
    return;
  state_lock();
  add_window(comm_find(WINDOW_KEY(handle)), memory);
  state_unlock();
}

SUBSCRIBER(windows, on_comm_forgotten)(uint32_t comm) {
  struct logged_window *window = logged_window(comm);
  if (!window)
    return;
  if (window->shares_memory)
    log_share_memory(-1);
  memory_release(window->peers, window->size * sizeof *window->peers);
  scratch_release(&window->origins.world_ranks);
  scratch_release(&window->targets.world_ranks);
  map_clear(&window->epoch_counts);
  *window = (struct logged_window){0};
}

SUBSCRIBER(windows, on_window_synchronised_unseen)(uint32_t comm) {
  struct logged_window *window = logged_window(comm);
  if (!window)
    return;
  header->log.skipped += !window->is_lost;
  window->is_lost = true;
  log_append_slowly((struct mpidbg_action){.kind = MPIDBG_ACTION_BREAK});
}

void windows_locate_own(struct mpidbg_action *action, uint32_t window) {
  const struct logged_window *logged = logged_window(window);
  const struct mpidbg_comm *comm = comm_at(window);
  action->flags |= logged->lock_on_all | logged->peers[comm->rank].lock;
  action->kind = logged->is_lost ? MPIDBG_ACTION_NONE : action->kind;
  action->peer = header->rank;
  action->object = comm->identity;
  action->epoch = comm->collectives;
}

/* A footprint needs an address, and a datatype's bytes may lie on either side of that. */
#define ANY_ADDRESS (ADDRESS_LIMIT / 2)

struct run_logger {
  struct mpidbg_action access;
  unsigned runs;
};

static bool log_run(const struct mpidbg_run *run, void *context) {
  struct run_logger *logger = context;
  struct mpidbg_action access = logger->access;
  access.offset += run->offset - ANY_ADDRESS;
  access.length = run->length;
  access.stride = run->stride;
  access.count = run->count;
  log_append(access);
  return ++logger->runs > MOST_RUNS;
}

void windows_log_elements(struct mpidbg_action access, int64_t count, uint32_t datatype) {
  const struct mpidbg_datatype *type = datatype_at(datatype);
  struct footprint footprint;
  if (datatype && !type->size)
    return;
  if (!datatype ||
      !footprint_init(&footprint, ANY_ADDRESS, count, type->extent, words_at(type->runs),
                      type->run_count) ||
      footprint_visit(&footprint, footprint.low, footprint.high, log_run,
                      &(struct run_logger){access, 0}))
    header->log.skipped++;
}

static void describe_accumulate(struct mpidbg_action *action, const struct call *call,
                                uint32_t datatype) {
  const struct mpidbg_datatype *type = datatype_at(datatype);
  action->access = MPIDBG_ACCESS_ACCUMULATE;
  action->op = call->record->arguments.op;
  action->content = signature_hash(type->signature);
  /* The bytes of pairs do not tell where an element begins. */
  action->element_bytes = type->fields ? 1 : datatype_private(datatype)->element_bytes;
  if (call->record->arguments.recv.has)
    action->flags |= MPIDBG_IS_FETCH;
}

static void log_access(const struct call *call, const struct rma_access *access,
                       const struct logged_window *window) {
  const struct mpidbg_call *record = call->record;
  const struct mpidbg_comm *comm = comm_at(call->comm);
  const struct window_peer *peer = &window->peers[access->target];
  uint32_t datatype = datatype_find(access->datatype);
  struct mpidbg_action action = {
      .kind = MPIDBG_ACTION_ACCESS,
      .access = access->kind == RMA_GET ? MPIDBG_ACCESS_GET : MPIDBG_ACCESS_PUT,
      .flags = window->lock_on_all | peer->lock | (access->kind == RMA_GET ? MPIDBG_IS_FETCH : 0),
      .peer = peer->world_rank,
      .object = comm->identity,
      .site = record->site,
      .call = record->call,
      .length = (int64_t)((uint64_t)access->count * datatype_at(datatype)->size),
      .count = 1,
      .position = access->displacement,
      .epoch = comm->collectives,
  };
  action.flags |= action.length <= MPIDBG_SIGNAL_BYTES ? MPIDBG_IS_SMALL : 0;
  if (access->kind != RMA_PUT && access->kind != RMA_GET)
    describe_accumulate(&action, call, datatype);
  if (access->kind != RMA_PUT &&
      (CALL_FAMILIES[record->call] == CALL_FAMILIES[CALL_Rget] ||
       CALL_FAMILIES[record->call] == CALL_FAMILIES[CALL_Rget_accumulate]))
    action.ticket = log_ticket(record->arguments.recv.address);
  if (UNLIKELY(!datatype_private(datatype)->dense)) {
    windows_log_elements(action, access->count, datatype);
    return;
  }
  struct prediction *fulfilled = log_append(action);
  if (fulfilled && !action.ticket)
    fulfilled->key = key_of_access(call, access);
}

void windows_note_access(const struct call *call, struct rma_access access) {
  const struct logged_window *window = logged_window(call->comm);
  if (LIKELY(window && !window->is_lost && (uint32_t)access.target < window->size &&
             access.count > 0))
    log_access(call, &access, window);
}

void windows_note_end(const struct request_private *request) {
  const struct mpidbg_arguments *arguments = &request->record->arguments;
  uint32_t index = id_index(arguments->comm);
  const struct logged_window *window = logged_window(index);
  if (window && arguments->recv.has & MPIDBG_HAS_DATA &&
      (uint32_t)arguments->recv.peer < window->size)
    log_append((struct mpidbg_action){.kind = MPIDBG_ACTION_FINISH,
                                      .peer = window->peers[arguments->recv.peer].world_rank,
                                      .object = comm_at(index)->identity,
                                      .ticket = log_ticket(arguments->recv.address)});
}

/* The calls of an epoch are like messages: a post goes to each start, a complete to each wait. */
static void meet_group(uint32_t index, enum mpidbg_action_kind kind, enum epoch_message message) {
  struct logged_window *window = logged_window(index);
  bool is_target = (kind == MPIDBG_ACTION_GIVE) == (message == POSTED);
  const struct epoch_group *group = is_target ? &window->origins : &window->targets;
  const int *world_ranks = group->world_ranks.data;
  if (group->size < 0)
    log_unsure();
  for (int i = 0; i < group->size; i++) {
    uint64_t key = 2 * (uint64_t)world_ranks[i] + is_target;
    uint32_t ordinal = map_get(&window->epoch_counts, key) + (message == POSTED);
    if (message == POSTED && !map_put(&window->epoch_counts, key, ordinal))
      log_unsure();
    log_append(meeting_of_two(kind, comm_at(index)->identity, world_ranks[i], message, ordinal));
  }
}

static void open_epoch(uint32_t index, const struct window_sync *sync) {
  int size = 0, *world_ranks = NULL;
  if (sync->group && sync->group != mpi.group_null) {
    mpi.Group_size(sync->group, &size);
    world_ranks = members_in_world(sync->group, size);
  }
  state_lock();
  struct logged_window *window = logged_window(index);
  if (window) {
    bool posts = sync->kind == SYNC_POST;
    struct epoch_group *group = posts ? &window->origins : &window->targets;
    size_t bytes = size * sizeof *world_ranks;
    group->size = world_ranks && scratch_reserve(&group->world_ranks, bytes) ? size : -1;
    if (world_ranks && group->size > 0)
      memcpy(group->world_ranks.data, world_ranks, bytes);
    meet_group(index, posts ? MPIDBG_ACTION_GIVE : MPIDBG_ACTION_TAKE, POSTED);
  }
  state_unlock();
  free(world_ranks);
}

/* Where the target's lock is kept, and an action for it. No lock if there is no such target. */
struct target {
  uint16_t *lock;
  struct mpidbg_action action;
};

static struct target target_of(uint32_t index, const struct window_sync *sync,
                               enum mpidbg_action_kind kind) {
  struct logged_window *window = logged_window(index);
  struct target target = {
      NULL, {.kind = kind, .peer = MPIDBG_EVERY_RANK, .object = comm_at(index)->identity}};
  if (window && (sync->is_for_all || sync->kind == SYNC_COMPLETE)) {
    target.lock = &window->lock_on_all;
  } else if (window && (uint32_t)sync->target < window->size) {
    target.lock = &window->peers[sync->target].lock;
    target.action.peer = window->peers[sync->target].world_rank;
  }
  return target;
}

void windows_note_flush(const struct call *call, struct window_sync sync) {
  struct target target = target_of(call->comm, &sync, MPIDBG_ACTION_COMPLETE);
  target.action.flags = sync.kind == SYNC_FLUSH_LOCAL ? MPIDBG_IS_FETCH : 0;
  struct prediction *fulfilled = target.lock ? log_append(target.action) : NULL;
  if (fulfilled)
    fulfilled->key = key_of_flush(call, &sync);
}

static void note_release(uint32_t index, const struct window_sync *sync) {
  struct target target = target_of(index, sync, MPIDBG_ACTION_COMPLETE);
  if (!target.lock)
    return;
  target.action.flags = *target.lock;
  *target.lock = 0;
  log_append(target.action);
  if (sync->kind == SYNC_COMPLETE)
    meet_group(index, MPIDBG_ACTION_GIVE, COMPLETED);
}

static void note_lock(const struct call *call, const struct window_sync *sync) {
  struct target target = target_of(call->comm, sync, MPIDBG_ACTION_LOCK);
  if (!target.lock)
    return;
  *target.lock = MPIDBG_IS_LOCKED | (sync->is_exclusive ? MPIDBG_IS_EXCLUSIVE : 0);
  target.action.flags =
      *target.lock | (sync->assertion & MPI_MODE_NOCHECK ? MPIDBG_IS_UNCHECKED : 0);
  target.action.site = call->record->site;
  target.action.call = call->record->call;
  log_append(target.action);
}

void windows_note_before(const struct call *call, const struct window_sync *sync) {
  if (sync->kind == SYNC_POST) {
    open_epoch(call->comm, sync);
    return;
  }
  state_lock();
  if (logged_window(call->comm) && sync->kind == SYNC_MEMORY)
    log_append((struct mpidbg_action){.kind = MPIDBG_ACTION_LOOK});
  else if (logged_window(call->comm))
    note_release(call->comm, sync);
  state_unlock();
}

void windows_note_after(const struct call *call, const struct window_sync *sync) {
  if (sync->kind == SYNC_START) {
    open_epoch(call->comm, sync);
    return;
  }
  state_lock();
  if (logged_window(call->comm) && sync->kind == SYNC_LOCK)
    note_lock(call, sync);
  else if (logged_window(call->comm))
    meet_group(call->comm, MPIDBG_ACTION_TAKE, COMPLETED);
  state_unlock();
}
