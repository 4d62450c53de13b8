/* A call of a Fortran binding, whose arguments no compiler may have checked. The C call behind it
 * does not show them, as the binding passes copies. */
#ifndef MPIDBG_ENTRY_FORTRAN_CALLS_H
#define MPIDBG_ENTRY_FORTRAN_CALLS_H

#include "base/ranges.h"
#include "mpi/invocation.h"

#define FORTRAN_BINDING_BYTES 0x220

/* The entry points in entry/mpi_light.c jump straight to `next` from a line that has passed. */
struct fortran_binding {
  uintptr_t passed[64]; /* return addresses, by their bits 3 to 8 */
  void *next;
  struct range callers; /* that `next` is known to be right for */
  bool is_real;         /* it leads to an MPI, and is no stub for a serial build */
};

#pragma GCC visibility push(hidden)
extern struct fortran_binding fortran_bindings[CALL_COUNT][2];
#pragma GCC visibility pop

/* Returns the binding. Its words are as check/outputs.h has them, and end with ierror unless the
 * binding is that of the module mpi_f08. */
void *fortran_call_enter(struct invocation *invocation, bool is_f08);

#endif
