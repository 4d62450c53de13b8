/* What any process of a job leaves in the job's folder when it crashes, or overruns a block. Part
 * of the contract: see contract/state.h.
 *
 * Each file is one of these records, and then a copy of /proc/self/maps. It appears whole, and owes
 * nothing to the state file, which the process may lack or may have damaged.
 */
#ifndef MPIDBG_CONTRACT_INCIDENTS_H
#define MPIDBG_CONTRACT_INCIDENTS_H

#include "contract/records.h"

#define MPIDBG_PYTHON_DEPTH 12
#define MPIDBG_PADDING 64

struct mpidbg_origin {
  uint64_t magic;
  uint32_t layout;
  int32_t pid;
  int32_t tid;
  int32_t rank; /* -1 if it is none */
  uint64_t start_time;
  uint64_t nanoseconds; /* of the wall clock */
  char world[512];
};

struct mpidbg_trace {
  uint64_t depth;
  uint64_t pcs[MPIDBG_STACK_DEPTH];
  uint64_t sps[MPIDBG_STACK_DEPTH]; /* 0 where unknown */
};

struct mpidbg_python_place {
  int32_t line;
  uint32_t reserved;
  struct mpidbg_text file_head;
  struct mpidbg_text function_head;
  char file[1024];
  char function[128];
};

/* Why a stack could not be followed. Whether it was overwritten is for the reader to say. */
enum mpidbg_flaw {
  MPIDBG_FLAW_NONE,
  MPIDBG_FLAW_NO_TABLE,      /* `word` is a return address into memory without an unwind table */
  MPIDBG_FLAW_NO_CODE,       /* or into no memory at all */
  MPIDBG_FLAW_FRAME_POINTER, /* it leads to no memory, or back down the stack */
};

struct mpidbg_damage {
  uint64_t flaw;
  uint64_t word;
  uint64_t call;             /* the number of the thread's MPI call that showed it, or 0 */
  struct mpidbg_trace trace; /* as far as it could be followed */
};

/* The process waits until its file is removed. */
struct mpidbg_crash {
  struct mpidbg_origin origin;
  uint8_t info[32]; /* the start of siginfo_t; signal 0 for an exit, with si_code its status */
  uint64_t machine; /* as ELF numbers it */
  uint64_t registers[34]; /* in the order of mcontext_t */
  uint64_t stack_limit;
  uint64_t stack_top;        /* of the stack that the thread began on */
  struct mpidbg_trace trace; /* starts at the instruction */
  struct mpidbg_damage earlier_damage;
  struct mpidbg_damage damage;
  uint64_t python_depth;
  struct mpidbg_python_place python[MPIDBG_PYTHON_DEPTH];
  char message[512]; /* what libc or the Fortran runtime printed before it gave up */
};

enum mpidbg_occasion {
  MPIDBG_OCCASION_FREE,
  MPIDBG_OCCASION_END,
  MPIDBG_OCCASION_CRASH,
  MPIDBG_OCCASION_WRITE, /* a fence has stopped the instruction */
};

struct mpidbg_whole_stack {
  struct mpidbg_trace trace;
  uint64_t python_depth;
  struct mpidbg_python_place python[MPIDBG_PYTHON_DEPTH];
};

struct mpidbg_overrun {
  struct mpidbg_origin origin;
  uint64_t bytes; /* of the block */
  uint32_t occasion;
  uint32_t intact; /* the value of a byte of padding */
  uint8_t padding[MPIDBG_PADDING];
  uint64_t offset;  /* in the block, of the write that was stopped */
  uint64_t is_held; /* there for good, since the process has no state file to say so in */
  struct mpidbg_whole_stack allocated;
  struct mpidbg_whole_stack noticed; /* the free() or the write */
};

#endif
