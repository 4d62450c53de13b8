/* What a signal's context tells of the instruction that caused it. Nearly all is for x86-64. On
 * aarch64 only whole pages are watched, and only a load for a choice is excused. */
#ifndef MPIDBG_WATCH_INSTRUCTION_H
#define MPIDBG_WATCH_INSTRUCTION_H

#include "signals/context.h"

#if defined(__x86_64__)
#define STEPPING_IS_POSSIBLE true
#else
#define STEPPING_IS_POSSIBLE false
#endif

enum access { ACCESS_READ, ACCESS_WRITE, ACCESS_UNKNOWN };

void instructions_init(void);

enum access instruction_access(const ucontext_t *context);

/* Where the access starts. For a masked one in libc, AMD processors give the end of the vector. */
int64_t instruction_address(const ucontext_t *context, int64_t fault);

/* Whether it may touch the address only in passing, with no effect on the program. */
bool instruction_may_be_idle(const ucontext_t *context, int64_t address);

/* Whether it loads a vector of which the next instructions may keep only some lanes. */
bool instruction_loads_for_a_choice(const ucontext_t *context);

bool instruction_is_masked(const ucontext_t *context);

/* The width of a packed vector operand; 0 for any other. */
unsigned instruction_vector_bytes(const ucontext_t *context);

/* The same, only for a plain store of a whole vector. */
unsigned instruction_stored_bytes(const ucontext_t *context);

/* In the C library, the top word of the stack, where a function such as memcpy() has its return
 * address. Otherwise, or if that cannot be read, 0. */
uintptr_t instruction_libc_caller(const ucontext_t *context);

void instruction_set_stepping(ucontext_t *context, bool stepping);

/* Makes the system call that was trapped run again, and gets its six arguments. */
void instruction_restart_call(ucontext_t *context, int number, int64_t arguments[6]);

#endif
