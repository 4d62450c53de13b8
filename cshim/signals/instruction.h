/* What a signal's context tells of the instruction that caused it. All of this is for x86-64:
 * elsewhere only whole pages are watched, and every fault on one is a finding. */
#ifndef MPIDBG_SIGNALS_INSTRUCTION_H
#define MPIDBG_SIGNALS_INSTRUCTION_H

#include "base/shim.h"

enum access { ACCESS_READ, ACCESS_WRITE, ACCESS_UNKNOWN };

void instructions_init(void);

uintptr_t instruction_pc(const void *context);
uintptr_t instruction_sp(const void *context);
enum access instruction_access(const void *context);

/* Where the access starts. For a masked one in libc, AMD processors give the end of the vector. */
int64_t instruction_address(const void *context, int64_t fault);

/* Whether it may touch the address only in passing, with no effect on the program. */
bool instruction_may_be_idle(const void *context, int64_t address);

/* Whether it loads a vector of which the next instructions may keep only some lanes. */
bool instruction_loads_for_a_choice(const void *context);

/* The width of a packed vector operand; 0 for any other. */
unsigned instruction_vector_bytes(const void *context);

void instruction_set_stepping(void *context, bool stepping);

/* Makes the system call that was trapped run again, and gets its six arguments. */
void instruction_restart_call(void *context, int number, int64_t arguments[6]);

#endif
