/* Where the entry points of entry/mpi_light.c lead. */
#ifndef MPIDBG_ENTRY_LIGHT_CALLS_H
#define MPIDBG_ENTRY_LIGHT_CALLS_H

#include "base/shim.h"

#if defined(__x86_64__)
enum { ARGUMENT_REGISTERS = 6 };
#else
enum { ARGUMENT_REGISTERS = 8 };
#endif

enum spelling { SPELLING_C, SPELLING_PROFILING, SPELLING_FORTRAN, SPELLING_F08, SPELLINGS };

/* The trampoline's, up into its caller's. */
struct entry_frame {
  uintptr_t registers[ARGUMENT_REGISTERS];
  uintptr_t unused, pc;
  uintptr_t stack[];
};

/* `number` is the call's times SPELLINGS, plus its spelling. Returns where the call is to go on. */
void *light_dispatch(struct entry_frame *frame, unsigned number);

#endif
