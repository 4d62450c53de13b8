#include "comms/comm.h"

#include "base/memory.h"
#include "base/words.h"
#include "calls.h"
#include "comms/group_creation.h"
#include "comms/members.h"
#include "comms/topology.h"
#include "mpi/events.h"
#include "mpi/object.h"

#include <stdio.h>
#include <string.h>

enum { CAPACITY = 1 << 17 };
enum { WORLD_IDENTITY = 1, SELF_IDENTITY = 2 };

/* Each kind of hash starts from a value of its own, or equal numbers in two kinds would meet. */
enum chain { CHAIN_CHILD = 1, CHAIN_MEMBERS, CHAIN_GROUP_CREATION };

static uint64_t hash_pair(enum chain chain, uint64_t one, uint64_t other) {
  return hash_strong(hash_strong(hash_strong(UINT64_MAX, chain), one), other);
}

struct pool comm_pool;
struct map comm_by_handle;

static struct retired retired;

void comms_init(void) {
  pool_init(&comm_pool, MPIDBG_TABLE_COMMS, sizeof(struct mpidbg_comm), sizeof(struct comm_private),
            CAPACITY);
}

static size_t neighbour_bytes(const struct comm_private *own) {
  return sizeof(int) * ((size_t)own->sources + own->destinations);
}

static void add(uint64_t key, struct mpidbg_comm fresh, const struct mpidbg_members *runs,
                struct comm_private own, const int *neighbours) {
  size_t bytes = fresh.member_runs * sizeof *runs;
  if (comm_find(key)) /* we have not seen it being freed, or not yet */
    on_comm_forgotten(comm_find(key));
  fresh.members = words_store(runs, bytes);
  uint32_t index = fresh.members ? pool_take(&comm_pool) : 0;
  if (!index || !map_put(&comm_by_handle, key, index)) {
    words_release(fresh.members, bytes);
    note_gap(MPIDBG_GAP_COMMS);
    return;
  }
  struct mpidbg_comm *comm = comm_at(index);
  record_begin(&comm->sequence);
  fresh.object_class = object_class(fresh.handle);
  fresh.sequence = comm->sequence;
  fresh.id = id_after(comm->id, index);
  fresh.first_folded_tag = INT32_MAX;
  fresh.last_folded_tag = INT32_MIN;
  *comm = fresh;
  record_end(&comm->sequence);
  own.references = 1;
  own.neighbours = neighbours ? words_store(neighbours, neighbour_bytes(&own)) : 0;
  *comm_private(index) = own;
  on_comm_added(index);
}

int comm_world_rank(uint32_t index, int rank) {
  const struct mpidbg_comm *comm = comm_at(index);
  const struct mpidbg_members *run = words_at(comm->members);
  for (const struct mpidbg_members *end = run + comm->member_runs; rank >= 0 && run < end; run++) {
    if (run->remote != (comm->remote_size > 0))
      continue;
    if (rank < run->count)
      return run->first + rank * run->step;
    rank -= run->count;
  }
  return -1;
}

const int *comm_neighbours(uint32_t index) {
  return comm_private(index)->neighbours ? words_at(comm_private(index)->neighbours) : NULL;
}

RARE void comm_retire(uint32_t index) {
  if (!(index = retire(&retired, index)))
    return;
  struct mpidbg_comm *comm = comm_at(index);
  record_begin(&comm->sequence);
  comm->kind = MPIDBG_COMM_UNUSED;
  record_end(&comm->sequence);
  words_release(comm->members, comm->member_runs * sizeof(struct mpidbg_members));
  words_release(comm_private(index)->neighbours, neighbour_bytes(comm_private(index)));
  on_comm_retired(index);
  map_clear(&comm_private(index)->group_creations);
  pool_give(&comm_pool, index);
}

/* All members make the calls that derive from a communicator in the same order. */
static uint64_t next_child(uint32_t parent) {
  if (!parent || !comm_at(parent)->identity)
    return 0;
  return hash_pair(CHAIN_CHILD, comm_at(parent)->identity, ++comm_private(parent)->children) | 1;
}

/* Where a communicator comes from. Its identity is a hash of this and of its members. */
struct origin {
  uint64_t seed; /* 0: it has no identity */
  uint32_t parent;
  bool is_from_group, is_contested;
};

static uint64_t identity_of(struct origin origin, const struct membership *members) {
  if (!origin.seed || members->foreign)
    return 0;
  if (origin.is_from_group) {
    uint64_t count = group_creation_count(
        origin.parent ? &comm_private(origin.parent)->group_creations : NULL, members->hash);
    if (!count)
      note_gap(MPIDBG_GAP_COMMS); /* the other members may know it */
    return count ? hash_key_word(hash_pair(CHAIN_GROUP_CREATION, origin.seed, count)) : 0;
  }
  return origin.seed == WORLD_IDENTITY
             ? WORLD_IDENTITY
             : hash_key_word(hash_pair(CHAIN_MEMBERS, origin.seed, members->hash));
}

static void add_comm(const struct call *call, MPI_Comm handle, struct origin origin) {
  if (handle == mpi.comm_null)
    return;
  struct membership members;
  if (membership_init(&members, handle)) {
    struct mpidbg_comm comm = {
        .handle = HANDLE_KEY(handle),
        .kind = members.is_inter ? MPIDBG_COMM_INTER : MPIDBG_COMM_INTRA,
        .call = call ? call->record->call : 0,
        .site = call ? call->record->site : 0,
        .fortran = FORTRAN_HANDLE(Comm, handle),
        .rank = members.rank,
        .size = members.size,
        .remote_size = members.remote_size,
        .member_runs = members.run_count,
    };
    struct topology topology =
        members.is_inter ? (struct topology){0} : topology_of(handle, members.rank);
    comm.grid = topology.grid;
    struct comm_private own = {.contested = origin.is_contested,
                               .previous_member = members.previous,
                               .next_member = members.next,
                               .sources = topology.sources,
                               .destinations = topology.destinations,
                               .absent_neighbours = topology.absent};
    change_begin();
    own.contested |= origin.parent && comm_private(origin.parent)->contested;
    comm.identity = identity_of(origin, &members);
    add(COMM_KEY(handle), comm, members.runs, own, topology.ranks.data);
    change_end();
    scratch_release(&topology.ranks);
  } else {
    note_gap(MPIDBG_GAP_COMMS);
  }
  membership_deinit(&members);
}

void comms_add_predefined(void) {
  add_comm(NULL, mpi.comm_world, (struct origin){.seed = WORLD_IDENTITY});
  comm_named(COMM_KEY(mpi.comm_world), "MPI_COMM_WORLD");
  add_comm(NULL, mpi.comm_self, (struct origin){.seed = SELF_IDENTITY});
  comm_named(COMM_KEY(mpi.comm_self), "MPI_COMM_SELF");
}

void comm_derived(const struct call *call, MPI_Comm created) {
  state_lock();
  uint64_t seed = next_child(call->comm); /* also on ranks that are left out */
  state_unlock();
  add_comm(call, created, (struct origin){.seed = seed, .parent = call->comm});
}

void comm_from_group(const struct call *call, MPI_Comm created, uint32_t parent) {
  state_lock();
  struct origin origin = {parent ? comm_at(parent)->identity : CALL_FAMILIES[call->record->call],
                          parent, true, group_creation_end()};
  state_unlock();
  add_comm(call, created, origin);
}

void comm_connected(const struct call *call, MPI_Comm created) {
  state_lock();
  bool known = comm_find(COMM_KEY(created)); /* MPI_Comm_get_parent gives the same one each time */
  state_unlock();
  if (!known)
    add_comm(call, created, (struct origin){0});
}

static void add_copy(const struct call *call, uint64_t key, uint64_t handle, int fortran,
                     enum mpidbg_comm_kind kind) {
  if (!call->comm)
    return; /* calls on it will count as uncounted, like those on its parent */
  change_begin();
  struct mpidbg_comm copy = *comm_at(call->comm);
  uint64_t seed = next_child(call->comm);
  copy.handle = handle;
  copy.identity = seed ? hash_key_word(seed) : 0;
  copy.kind = kind ? kind : copy.kind;
  copy.call = call->record->call;
  copy.site = call->record->site;
  copy.freed = false;
  copy.collectives = 0;
  copy.fortran = fortran;
  memset(copy.name, 0, sizeof copy.name);
  const struct comm_private *parent = comm_private(call->comm);
  struct comm_private own = {.contested = parent->contested,
                             .previous_member = parent->previous_member,
                             .next_member = parent->next_member,
                             .sources = parent->sources,
                             .destinations = parent->destinations,
                             .absent_neighbours = parent->absent_neighbours};
  add(key, copy, words_at(copy.members), own, comm_neighbours(call->comm));
  change_end();
}

void comm_copied(const struct call *call, MPI_Comm created) {
  add_copy(call, COMM_KEY(created), HANDLE_KEY(created), FORTRAN_HANDLE(Comm, created), 0);
}

void window_created(const struct call *call, MPI_Win window) {
  add_copy(call, WINDOW_KEY(window), HANDLE_KEY(window), -1, MPIDBG_COMM_WINDOW);
}

void file_opened(const struct call *call, MPI_File file, const char *name) {
  add_copy(call, FILE_KEY(file), HANDLE_KEY(file), -1, MPIDBG_COMM_FILE);
  size_t length = strlen(name);
  comm_named(FILE_KEY(file), name + length - MIN(length, MPIDBG_NAME_BYTES - 1));
}

void comm_not_made(const struct call *call) { next_child(call->comm); }

void comm_named(uint64_t key, const char *name) {
  state_lock();
  uint32_t index = comm_find(key);
  if (index) {
    struct mpidbg_comm *comm = comm_at(index);
    record_begin(&comm->sequence);
    snprintf(comm->name, sizeof comm->name, "%s", name);
    record_end(&comm->sequence);
  }
  state_unlock();
}

uint32_t comm_freeing(uint64_t key) {
  if (self.locked)
    return 0;
  state_lock();
  uint32_t index = comm_find(key);
  uint32_t id = index ? comm_at(index)->id : 0;
  state_unlock();
  return id;
}

void comm_freed(uint32_t id, uint64_t key) {
  if (!id)
    return;
  change_begin();
  struct mpidbg_comm *comm = comm_at(id_index(id));
  if (comm->id == id && !comm->freed) {
    on_comm_forgotten(id_index(id));
    comm->freed = true;
    map_remove(&comm_by_handle, key, id_index(id));
    comm_drop(id_index(id));
  }
  change_end();
}
