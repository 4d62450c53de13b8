/* Asks MPI who is in a communicator. Call it without the lock. */
#ifndef MPIDBG_COMMS_MEMBERS_H
#define MPIDBG_COMMS_MEMBERS_H

#include "mpi/binding.h"

struct membership {
  int rank, size, remote_size;
  bool is_inter;
  bool foreign;       /* some member is not in our MPI_COMM_WORLD */
  uint64_t hash;      /* of both groups, equal on both sides of an intercommunicator */
  int previous, next; /* the members of either group around us, in a ring of world ranks */
  uint32_t run_count;
  struct mpidbg_members *runs;
};

/* False when out of memory. Call membership_deinit() either way. */
bool membership_init(struct membership *membership, MPI_Comm comm);
void membership_deinit(struct membership *membership);

/* The world rank of each member, or MPI_UNDEFINED. The caller frees it. NULL without memory. */
int *members_in_world(MPI_Group group, int size);

#endif
