/* The state of the code that a signal interrupted. */
#ifndef MPIDBG_SIGNALS_CONTEXT_H
#define MPIDBG_SIGNALS_CONTEXT_H

#include "signals/sigset.h"

#include <ucontext.h>

/* context_registers() gives the general ones, of which the last two are sp and pc. */
#if defined(__x86_64__)
enum { CONTEXT_REGISTERS = REG_RIP + 1 };
static inline const void *context_registers(const ucontext_t *context) {
  return context->uc_mcontext.gregs;
}
static inline uintptr_t context_pc(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_RIP];
}
static inline uintptr_t context_sp(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_RSP];
}
#else
enum { CONTEXT_REGISTERS = 33 };
static inline const void *context_registers(const ucontext_t *context) {
  return (const char *)&context->uc_mcontext + offsetof(mcontext_t, regs);
}
static inline uintptr_t context_pc(const ucontext_t *context) { return context->uc_mcontext.pc; }
static inline uintptr_t context_sp(const ucontext_t *context) { return context->uc_mcontext.sp; }
#endif

/* The mask that the return from the signal will set. */
static inline uint64_t context_mask(const ucontext_t *context) {
  return sigset_bits(&context->uc_sigmask);
}

static inline void context_set_mask(ucontext_t *context, uint64_t mask) {
  sigset_assign(&context->uc_sigmask, mask);
}

#endif
