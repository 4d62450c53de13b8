/* The table of predefined and committed datatypes. Only handles that MPI has just accepted are ever
 * examined, so a bad one fails in the program's own call.
 *
 * Any thread writes it, under the lock. The words of a datatype's runs and signature are released
 * with it, so a reader may trust them only if `sequence` is still the same after it has read them.
 */
#ifndef MPIDBG_TYPES_DATATYPE_H
#define MPIDBG_TYPES_DATATYPE_H

#include "base/map.h"
#include "mpi/binding.h"
#include "mpi/call.h"
#include "mpi/object.h"

struct datatype_private {
  uint32_t link;
  uint32_t references;
  /* MPICH gives one handle out many times, so no free is known to be its last. The record stays
   * until the handle is committed again, or record/handles.c has counted its last. */
  bool is_shared;
  uint64_t first_plan;    /* the serial number of the first that used it, or 0: see record/plan.h */
  uint64_t serial;        /* never reused */
  bool scattered;         /* its displacements might lead into other variables */
  bool dense;             /* its elements start at their address, and leave no gap */
  uint8_t real_width;     /* if it is made of floats alone, or of doubles alone; else 0 */
  uint32_t element_bytes; /* of the predefined type that it is made of; else its size */
  int64_t elements_apart; /* so many are known to name no byte twice: see check/self_overlap.c */
};

#pragma GCC visibility push(hidden)
extern struct pool datatype_pool;
extern struct map datatype_by_handle;
#pragma GCC visibility pop

/* These want the lock held. */

static inline struct mpidbg_datatype *datatype_at(uint32_t index) {
  return (struct mpidbg_datatype *)datatype_pool.records + index;
}

static inline struct datatype_private *datatype_private(uint32_t index) {
  return (struct datatype_private *)datatype_pool.privates + index;
}

static inline uint32_t datatype_find(MPI_Datatype handle) {
  return map_get(&datatype_by_handle, HANDLE_KEY(handle));
}

static inline void datatype_check(uint32_t index) {
  const struct mpidbg_datatype *datatype = datatype_at(index);
  object_check(datatype->handle, datatype->object_class, datatype->site, 0);
}

static inline void datatype_hold(uint32_t index) {
  if (index)
    datatype_private(index)->references++;
}

void datatype_retire(uint32_t index);

/* The program has freed its last reference, so even a shared record can go. */
void datatype_forget(MPI_Datatype handle);

static inline void datatype_drop(uint32_t index) {
  if (index && !--datatype_private(index)->references)
    datatype_retire(index);
}

/* These take it themselves. */

void datatypes_init(void);
void datatypes_add_predefined(void);
void datatype_committed(const struct call *call, MPI_Datatype handle);
void datatype_named(MPI_Datatype handle, const char *name);

/* By a constructor with displacements in bytes. One that only resizes `origin` keeps its line. */
void datatype_made(const struct call *call, MPI_Datatype handle, MPI_Datatype origin);

/* MPI_Type_get_contents or MPI_File_get_view has given these to the program. */
void datatypes_given(const struct call *call, const MPI_Datatype *handles, int64_t count);
void datatype_decoded(const struct call *call, MPI_Datatype decoded, const MPI_Datatype *parts);

/* Before the real call: after it, another thread may have the handle. */
void datatype_freeing(const struct call *call, MPI_Datatype handle);

#endif
