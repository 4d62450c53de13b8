/* The state of the code that a signal interrupted. */
#ifndef MPIDBG_SIGNALS_CONTEXT_H
#define MPIDBG_SIGNALS_CONTEXT_H

#include "signals/sigset.h"

#include <elf.h>
#include <errno.h>
#include <ucontext.h>

/* context_registers() gives the general ones, of which the last two are sp and pc.
 * context_interrupt_call() makes that system call fail with EINTR, if the thread is about to make
 * it or to restart it, and its second argument has these bits. */
#if defined(__x86_64__)
enum { CONTEXT_REGISTERS = REG_RIP + 1, CONTEXT_MACHINE = EM_X86_64 };
static inline const void *context_registers(const ucontext_t *context) {
  return context->uc_mcontext.gregs;
}
static inline uintptr_t context_pc(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_RIP];
}
static inline void context_set_pc(ucontext_t *context, uintptr_t pc) {
  context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
}
static inline uintptr_t context_sp(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_RSP];
}
static inline void context_interrupt_call(ucontext_t *context, long number, long mask, long bits) {
  greg_t *registers = context->uc_mcontext.gregs;
  const uint8_t *code = (const uint8_t *)context_pc(context);
  if (registers[REG_RAX] == number && (registers[REG_RSI] & mask) == bits && code[0] == 0x0f &&
      code[1] == 0x05) {
    registers[REG_RAX] = -EINTR;
    registers[REG_RIP] += 2;
  }
}
#else
enum { CONTEXT_REGISTERS = 33, CONTEXT_MACHINE = EM_AARCH64 };
static inline const void *context_registers(const ucontext_t *context) {
  return (const char *)&context->uc_mcontext + offsetof(mcontext_t, regs);
}
static inline uintptr_t context_pc(const ucontext_t *context) { return context->uc_mcontext.pc; }
static inline void context_set_pc(ucontext_t *context, uintptr_t pc) {
  context->uc_mcontext.pc = pc;
}
static inline uintptr_t context_sp(const ucontext_t *context) { return context->uc_mcontext.sp; }
static inline void context_interrupt_call(ucontext_t *context, long number, long mask, long bits) {
  mcontext_t *machine = &context->uc_mcontext;
  if ((long)machine->regs[8] == number && ((long)machine->regs[1] & mask) == bits &&
      *(const uint32_t *)context_pc(context) == 0xd4000001) { /* svc #0 */
    machine->regs[0] = -EINTR;
    machine->pc += 4;
  }
}
#endif

/* The mask that the return from the signal will set. */
static inline uint64_t context_mask(const ucontext_t *context) {
  return sigset_bits(&context->uc_sigmask);
}

static inline void context_set_mask(ucontext_t *context, uint64_t mask) {
  sigset_assign(&context->uc_sigmask, mask);
}

#endif
