/* The floating-point unit: the calling thread's, and that of the code which a signal interrupted.
 * Only x86-64 can trap. Most other processors have only the flags. */
#ifndef MPIDBG_NUMBERS_FPU_H
#define MPIDBG_NUMBERS_FPU_H

#include "signals/context.h"

enum { VECTOR_BYTES = 64 };

#if defined(__x86_64__)

enum exception { INVALID = 1, DIVISION = 4, OVERFLOWED = 8, ALL_EXCEPTIONS = 63 };
enum { MASK_SHIFT = 7 }; /* from a flag in MXCSR to its mask */

static inline unsigned fpu_flags(void) { return __builtin_ia32_stmxcsr() & ALL_EXCEPTIONS; }

static inline unsigned fpu_traps(void) {
  return ~__builtin_ia32_stmxcsr() >> MASK_SHIFT & ALL_EXCEPTIONS;
}

static inline void fpu_set_traps(unsigned traps) {
  unsigned masked = __builtin_ia32_stmxcsr() | ALL_EXCEPTIONS << MASK_SHIFT;
  __builtin_ia32_ldmxcsr(masked & ~(traps << MASK_SHIFT));
}

/* The C and Fortran libraries turn a trap on in the x87 unit too, and look only there to say
 * whether it is on. The shim leaves that unit alone, so it shows what the program wants. */
static inline unsigned fpu_programs_traps(void) {
  uint16_t control = 0;
  __asm__ volatile("fnstcw %0" : "=m"(control));
  return ~control & ALL_EXCEPTIONS;
}

static inline unsigned context_programs_traps(const ucontext_t *context) {
  return ~context->uc_mcontext.fpregs->cwd & ALL_EXCEPTIONS;
}

/* Around arithmetic of the shim's own: no traps, no slow denormals, and no trace in the flags. */
struct fpu_setting {
  unsigned mxcsr;
};

static inline struct fpu_setting fpu_borrow(void) {
  enum { FLUSH_TO_ZERO = 0x8040 };
  struct fpu_setting programs = {__builtin_ia32_stmxcsr()};
  __builtin_ia32_ldmxcsr(ALL_EXCEPTIONS << MASK_SHIFT | FLUSH_TO_ZERO |
                         (programs.mxcsr & ALL_EXCEPTIONS));
  return programs;
}

static inline void fpu_give_back(struct fpu_setting programs) {
  __builtin_ia32_ldmxcsr(programs.mxcsr);
}

void fpu_init(void);

/* For a change. It makes the kernel load the value, even if the unit had never been used. */
uint32_t *context_mxcsr(ucontext_t *context);

void context_vector(const ucontext_t *context, unsigned number, uint8_t bytes[VECTOR_BYTES]);

/* Only for a lane that is not zero. */
void context_set_lane(ucontext_t *context, unsigned number, unsigned offset, const void *value,
                      unsigned width);

/* One bit for each lane that this mask register lets through. All, for register 0. */
uint64_t context_lanes(const ucontext_t *context, unsigned mask);

#else

enum exception { INVALID = 1, DIVISION = 2, OVERFLOWED = 4 };

static inline unsigned fpu_flags(void) {
  uint64_t status = 0;
  __asm__ volatile("mrs %0, fpsr" : "=r"(status));
  return status;
}

static inline unsigned fpu_traps(void) { return 0; }

static inline void fpu_set_traps(unsigned traps) { (void)traps; }

static inline unsigned fpu_programs_traps(void) { return 0; }

struct fpu_setting {
  uint64_t control, status;
};

static inline struct fpu_setting fpu_borrow(void) {
  struct fpu_setting programs = {0, fpu_flags()};
  __asm__ volatile("mrs %0, fpcr; msr fpcr, xzr" : "=r"(programs.control) : : "memory");
  return programs;
}

static inline void fpu_give_back(struct fpu_setting programs) {
  __asm__ volatile("msr fpcr, %0; msr fpsr, %1"
                   :
                   : "r"(programs.control), "r"(programs.status)
                   : "memory");
}

#endif

#endif
