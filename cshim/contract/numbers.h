/* What the shim tells of NaNs, infinities and unset values. Part of the contract: see
 * contract/state.h. */
#ifndef MPIDBG_CONTRACT_NUMBERS_H
#define MPIDBG_CONTRACT_NUMBERS_H

#include <stdint.h>

#define MPIDBG_FRAME_START_BYTES 512
#define MPIDBG_FRAME_END_BYTES 2048
#define MPIDBG_UNSET_PERIOD 0x2000000 /* bytes, after which the pattern in a block repeats */

enum mpidbg_seeks {
  MPIDBG_SEEKS_NANS = 1,
  MPIDBG_SEEKS_UNINITIALIZED = 2,
};

/* In the header. Each number is whole, but two may be of different moments. */
struct mpidbg_trapping {
  uint32_t seeks; /* bits of enum mpidbg_seeks */
  uint32_t can_trap;
  uint32_t flood_site; /* whose exceptions first made it pause */
  uint32_t reserved;
  uint64_t traps;
  uint64_t nanoseconds; /* that they took */
  uint64_t pauses;      /* to keep within the budget */
  uint64_t lapses;      /* the program or a debugger had turned the traps off */
};

enum mpidbg_operator {
  MPIDBG_OPERATOR_OTHER,
  MPIDBG_OPERATOR_ADD,
  MPIDBG_OPERATOR_SUBTRACT,
  MPIDBG_OPERATOR_MULTIPLY,
  MPIDBG_OPERATOR_DIVIDE,
  MPIDBG_OPERATOR_FUSED, /* the first operand times the second, plus or minus the third */
  MPIDBG_OPERATOR_ROOT,
  MPIDBG_OPERATOR_CONVERT, /* between float and double */
  MPIDBG_OPERATOR_ROUND,
  MPIDBG_OPERATOR_COMPARE,
  MPIDBG_OPERATOR_TRUNCATE, /* to an integer */
};

/* One execution of an instruction, and the innermost frame outside libm at that moment. */
struct mpidbg_arithmetic {
  uint32_t operation; /* enum mpidbg_operator */
  uint32_t width;     /* of its operands, in bytes */
  uint32_t operand_count;
  uint32_t depth;         /* of the frame in the site */
  uint64_t operands[3];   /* in the lane that raised the exception */
  uint64_t registers[16]; /* by DWARF's numbers */
  uint64_t vectors[16];   /* the first lane of each, if `depth` is 0 */
  uint64_t pc;
  uint64_t frame_end;
  uint64_t start_address; /* of the next two copies of the stack; 0 for one that is missing */
  uint64_t end_address;
  uint8_t start[MPIDBG_FRAME_START_BYTES];
  uint8_t end[MPIDBG_FRAME_END_BYTES];
};

enum mpidbg_oddity {
  MPIDBG_ODDITY_NONE,
  MPIDBG_ODDITY_INFINITY,
  MPIDBG_ODDITY_MARKED,  /* a NaN whose payload names the operation that made it */
  MPIDBG_ODDITY_DEFAULT, /* the NaN that the processor makes */
  MPIDBG_ODDITY_UNSET,
  MPIDBG_ODDITY_TAINTED, /* it may have been computed from an unset value */
};

enum mpidbg_clue {
  MPIDBG_CLUE_REDUCED = 1,    /* it is an operand of a reduction, and not its identity */
  MPIDBG_CLUE_STORED = 2,     /* the operation's result was stored in this very buffer */
  MPIDBG_CLUE_KEPT = 4,       /* or in an array that still holds it */
  MPIDBG_CLUE_PRINTED = 8,    /* at the site of `posted`, which is no call */
  MPIDBG_CLUE_CAUGHT = 16,    /* the rank had received such a number before */
  MPIDBG_CLUE_UNSEEN = 32,    /* the rank has had an exception of its kind without a trap */
  MPIDBG_CLUE_REPEATED = 64,  /* `arithmetic` is of an earlier execution */
  MPIDBG_CLUE_LITERAL = 128,  /* the instruction before the division cleared its divisor */
  MPIDBG_CLUE_DISTINCT = 256, /* no constant that the program is known to use looks like it */
  MPIDBG_CLUE_OWN = 512,      /* this rank allocated it, at the site of `current` */
  MPIDBG_CLUE_EXACT = 1024,   /* `offset` is not modulo MPIDBG_UNSET_PERIOD */
};

/* The details of an observation. */
struct mpidbg_number {
  uint64_t nanoseconds; /* of the wall clock */
  int64_t element;      /* in the message, or -1 */
  int64_t offset;       /* of an unset value in its heap block */
  int64_t block_bytes;
  uint32_t mark;       /* of the operation or allocation, equal on all ranks; 0 for none */
  uint32_t arithmetic; /* its block of words, or 0; not dumped, as it copies the stack */
  uint16_t oddity;     /* enum mpidbg_oddity */
  uint16_t clues;      /* bits of enum mpidbg_clue */
  uint32_t width;      /* in bytes */
};

#endif
