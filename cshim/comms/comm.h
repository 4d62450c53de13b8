/* The table of communicators, windows and files: who is in them, and an identity that all members
 * work out alike without a message.
 *
 * Any thread writes it, under the lock. A reader may trust a record whose `sequence` is even. The
 * words of its members are reused once the record is, so the reader checks `sequence` again if they
 * make no sense. A freed one stays for as long as a request, an observation or the history names
 * it. */
#ifndef MPIDBG_COMMS_COMM_H
#define MPIDBG_COMMS_COMM_H

#include "base/map.h"
#include "mpi/binding.h"
#include "mpi/call.h"

struct comm_private {
  uint32_t link;
  uint32_t references;
  uint32_t children; /* creations from it so far, which all members make in the same order */
  struct request_private *first_rma; /* a window's operations that wait for synchronisation */
  uint32_t accesses;                 /* MPI_Win_start calls so far */
  int may_access, may_flush;         /* see check/epoch_order.c */
  uint32_t first_counter;            /* of its epochs, locks and groups, which go when it does */
  bool contested;                    /* another member may know it by another's identity */
  bool returns_for_now;              /* see entry/mpi_fatal_errors.c */
  bool probed;         /* a matched probe takes its message long before the receive is counted */
  uint64_t first_plan; /* the serial number of the first that used it, or 0: see record/plan.h */
  int previous_member, next_member; /* as in struct mpidbg_channel */
  int64_t folded_ordinal;           /* the highest of its channels that have left their table */
  uint64_t folded_posted;           /* likewise */
  struct map group_creations;       /* see comms/group_creation.h */
  /* As in struct topology: */
  int sources, destinations;
  uint32_t neighbours; /* words */
  uint64_t absent_neighbours;
};

#pragma GCC visibility push(hidden)
extern struct pool comm_pool;
extern struct map comm_by_handle;
#pragma GCC visibility pop

#define COMM_KEY(comm) HANDLE_KEY(comm)
#define WINDOW_KEY(window) (HANDLE_KEY(window) | UINT64_C(1) << 62)
#define FILE_KEY(file) (HANDLE_KEY(file) | UINT64_C(1) << 63)

/* These want the lock held. */

static inline struct mpidbg_comm *comm_at(uint32_t index) {
  return (struct mpidbg_comm *)comm_pool.records + index;
}

static inline struct comm_private *comm_private(uint32_t index) {
  return (struct comm_private *)comm_pool.privates + index;
}

static inline uint32_t comm_find(uint64_t key) { return map_get(&comm_by_handle, key); }

/* The index of the communicator of a call or request, or 0 if it has no identity. */
static inline uint32_t comm_with_identity(const struct mpidbg_arguments *arguments) {
  uint32_t comm = id_index(arguments->comm);
  return comm && comm_at(comm)->identity ? comm : 0;
}

static inline void comm_hold(uint32_t index) {
  if (index)
    comm_private(index)->references++;
}

/* Of a rank as the program names it, in the remote group if there is one. Negative for none. */
int comm_world_rank(uint32_t index, int rank);

/* The sources, then the destinations. NULL for none, or if there was no room for them. */
const int *comm_neighbours(uint32_t index);

void comm_retire(uint32_t index);

/* A call that derives from it has failed here, and may have succeeded on other members. */
void comm_not_made(const struct call *call);

static inline void comm_drop(uint32_t index) {
  if (index && !--comm_private(index)->references)
    comm_retire(index);
}

/* These take it themselves. */

void comms_init(void);
void comms_add_predefined(void);

/* Made by all members of the call's communicator together. */
void comm_derived(const struct call *call, MPI_Comm created);
/* With the members of the call's communicator. Asks MPI nothing, as MPI_Comm_idup requires. */
void comm_copied(const struct call *call, MPI_Comm created);
/* Made by its own members alone. `parent` is an index, or 0 where they need not share one. */
void comm_from_group(const struct call *call, MPI_Comm created, uint32_t parent);
/* Reaches processes that started apart from us. */
void comm_connected(const struct call *call, MPI_Comm created);
void window_created(const struct call *call, MPI_Win window);
void file_opened(const struct call *call, MPI_File file, const char *name);

void comm_named(uint64_t key, const char *name);

/* Around the call that frees one. By the time it returns, another thread may have the handle. */
uint32_t comm_freeing(uint64_t key);
void comm_freed(uint32_t id, uint64_t key);

#endif
