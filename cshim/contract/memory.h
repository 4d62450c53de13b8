/* How large a rank is, and which lines allocated that. Part of the contract: see contract/state.h.
 *
 * In the header's part each number is whole, but two may be of different moments. */
#ifndef MPIDBG_CONTRACT_MEMORY_H
#define MPIDBG_CONTRACT_MEMORY_H

#include <stdint.h>

/* The heap blocks from one stack that are not yet freed, as estimated from samples. */
struct mpidbg_allocation {
  uint32_t sequence;
  uint32_t reserved;
  uint32_t site;   /* 0 where it is not known, and for MPI's own threads */
  uint32_t by_mpi; /* MPI allocated them, and the site is that of the program's call */
  uint64_t bytes;
  uint64_t blocks;
  /* A rank frees much on its way out, as Python does after a MemoryError. */
  uint64_t bytes_at_refusal;
  uint64_t blocks_at_refusal;
};

/* The latest allocation that found no memory. */
struct mpidbg_refusal {
  uint64_t bytes; /* written last */
  uint32_t site;
  uint32_t by_mpi;
  int32_t tid;
  uint32_t recovered;     /* as much has been allocated since, or the same code has got its block */
  uint64_t calls;         /* that its thread had made of MPI */
  uint64_t nanoseconds;   /* of the wall clock */
  uint64_t since;         /* likewise, for the first of those in a row with no MPI call between */
  uint64_t times;         /* in that row */
  uint64_t address_limit; /* 0 for none, like the next */
  uint64_t data_limit;
  uint64_t heap; /* the rank's sizes at that time, like the next two */
  uint64_t heap_of_mpi;
  uint64_t resident;
};

struct mpidbg_memory {
  uint64_t sampled; /* whether the table of allocations is kept */
  uint64_t heap;    /* the sum of its bytes */
  uint64_t heap_of_mpi;
  uint64_t resident;    /* bytes */
  uint64_t measured_at; /* nanoseconds of CLOCK_MONOTONIC, for `resident` */
  struct mpidbg_refusal refusal;
};

#endif
