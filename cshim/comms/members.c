#include "comms/members.h"

#include "base/state_file.h"
#include "mpi/session.h"

#include <stdlib.h>

static void append(struct membership *membership, int world_rank, bool remote) {
  struct mpidbg_members *last = &membership->runs[MAX(membership->run_count, 1) - 1];
  bool continues = membership->run_count && last->remote == remote;
  if (continues && last->count == 1)
    last->step = world_rank - last->first;
  if (continues && last->first + (int64_t)last->step * last->count == world_rank)
    last->count++;
  else
    membership->runs[membership->run_count++] = (struct mpidbg_members){world_rank, 0, 1, remote};
}

int *members_in_world(MPI_Group group, int size) {
  int *world_ranks = calloc(2 * (size_t)size + 1, sizeof *world_ranks);
  if (!world_ranks)
    return NULL;
  int *ranks = world_ranks + size;
  for (int i = 0; i < size; i++)
    ranks[i] = i;
  MPI_Group world = session_world_group();
  if (world == mpi.group_null) {
    free(world_ranks);
    return NULL;
  }
  mpi.Group_translate_ranks(group, size, ranks, world, world_ranks);
  mpi.Group_free(&world);
  return world_ranks;
}

/* How many steps lead up from one world rank to another, and round. */
static unsigned distance(int from, int to) { return (unsigned)to - (unsigned)from - 1; }

static void place_in_ring(struct membership *membership, int world_rank) {
  if (distance(header->rank, world_rank) < distance(header->rank, membership->next))
    membership->next = world_rank;
  if (distance(world_rank, header->rank) < distance(membership->previous, header->rank))
    membership->previous = world_rank;
}

static bool add_group(struct membership *membership, MPI_Group group, int size, bool remote) {
  int *world_ranks = members_in_world(group, size);
  if (!world_ranks)
    return false;
  uint64_t hash = 0;
  for (int i = 0; i < size; i++) {
    bool foreign = world_ranks[i] == MPI_UNDEFINED;
    membership->foreign |= foreign;
    append(membership, foreign ? -1 : world_ranks[i], remote);
    place_in_ring(membership, world_ranks[i]);
    hash = hash_strong(hash, (uint32_t)world_ranks[i]);
  }
  membership->hash += hash;
  free(world_ranks);
  return true;
}

static bool add_world(struct membership *membership) {
  membership->previous = (header->rank + membership->size - 1) % membership->size;
  membership->next = (header->rank + 1) % membership->size;
  membership->runs = malloc(sizeof *membership->runs);
  if (membership->runs)
    membership->runs[membership->run_count++] = (struct mpidbg_members){0, 1, membership->size, 0};
  return membership->runs != NULL;
}

bool membership_init(struct membership *membership, MPI_Comm comm) {
  *membership = (struct membership){.previous = header->rank, .next = header->rank};
  mpi.Comm_rank(comm, &membership->rank);
  mpi.Comm_size(comm, &membership->size);
  if (comm == mpi.comm_world)
    return add_world(membership); /* Open MPI translates ranks in quadratic time */
  int is_inter = 0;
  mpi.Comm_test_inter(comm, &is_inter);
  membership->is_inter = is_inter;
  MPI_Group groups[2];
  mpi.Comm_group(comm, &groups[0]);
  if (is_inter) {
    mpi.Comm_remote_group(comm, &groups[1]);
    mpi.Group_size(groups[1], &membership->remote_size);
  }
  membership->runs = calloc(membership->size + membership->remote_size, sizeof *membership->runs);
  bool complete = membership->runs && add_group(membership, groups[0], membership->size, false) &&
                  (!is_inter || add_group(membership, groups[1], membership->remote_size, true));
  for (int i = 0; i <= is_inter; i++)
    mpi.Group_free(&groups[i]);
  return complete;
}

void membership_deinit(struct membership *membership) { free(membership->runs); }
