/* Reads the unwind table of an instruction: where its function keeps the caller's registers. */
#ifndef MPIDBG_STACK_FRAME_RULES_H
#define MPIDBG_STACK_FRAME_RULES_H

#include "base/shim.h"

/* DWARF's numbers. No frame's address depends on the registers beyond these. */
#if defined(__x86_64__)
enum { DWARF_FP = 6, DWARF_SP = 7, DWARF_RETURN = 16, DWARF_REGISTERS = 17 };
#else
enum { DWARF_FP = 29, DWARF_RETURN = 30, DWARF_SP = 31, DWARF_REGISTERS = 32 };
#endif

enum { BASE_FRAME = DWARF_REGISTERS };

/* `base + offset`, or `*(base + offset) + addend`. Compilers use no other of DWARF's expressions,
 * but in a PLT, in libmvec and for vectors whose length varies. */
struct place {
  int64_t offset;
  int32_t addend;
  uint8_t base; /* a register, or BASE_FRAME */
  bool is_indirect;
  bool is_value; /* rather than the value's address */
  bool is_unknown;
};

struct frame_rules {
  struct place frame; /* the caller's stack pointer */
  uint32_t changed;   /* a bit for each register that has a place */
  bool is_signed;     /* the return address has a signature in its upper bits */
  bool is_outermost;
  struct place registers[DWARF_REGISTERS];
};

enum rules_outcome {
  RULES_FOUND,
  RULES_OUTERMOST,
  RULES_NONE, /* also for the code that returns from a signal handler */
  RULES_UNKNOWN,
};

/* For any address at all. */
enum rules_outcome frame_rules_at(uintptr_t pc, struct frame_rules *rules);

/* The start of the function that has this instruction, or 0 if it has no table. */
uintptr_t function_at(uintptr_t pc);

#endif
