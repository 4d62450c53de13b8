/* The stacks at which NaNs and infinities were made. They stay private until one of their numbers
 * gets somewhere. Signal handlers add to the table under a lock of their own, and never remove from
 * it, so that others can read it without. */
#ifndef MPIDBG_NUMBERS_ORIGINS_H
#define MPIDBG_NUMBERS_ORIGINS_H

#include "base/ranges.h"
#include "numbers/state.h"
#include "stack/unwind.h"

enum { ORIGIN_STORES = 6 };

struct origin {
  uint32_t site;   /* 0 until there is a state file */
  uint32_t mark;   /* of its NaNs */
  uint32_t detail; /* of the latest */
  bool is_infinite;
  bool is_literal; /* see MPIDBG_CLUE_LITERAL */
  bool announces;  /* it is feraiseexcept(), which a library calls after it has made its own NaN */
  bool keeps_mark; /* it is in libm, whose function returns this very NaN */
  uint64_t call;   /* the number of the MPI call that it was last met in, or 0 */
  uint64_t calls;  /* that its thread had made by then */
  uint64_t count;
  unsigned store_count;
  struct {
    uintptr_t address;
    unsigned width;
  } stores[ORIGIN_STORES]; /* where some of its results went */
  struct stack stack;
  struct mpidbg_arithmetic first;
};

void origins_init(void);

/* Gives sites to those that came before the state file. */
void origins_locate(void);

/* Counts one more number from that stack. Returns NULL if there is no room. Its caller fills in
 * `*fresh` and passes it to origin_described(), unless that is NULL because it comes too often. */
struct origin *origin_count(const struct stack *stack, bool is_infinite,
                            struct mpidbg_arithmetic **fresh);
void origin_described(struct origin *origin, const struct mpidbg_arithmetic *fresh);

void origin_note_store(struct origin *origin, uintptr_t address, unsigned width);

bool origins_have_nans(void);

/* NULL unless this process has made that NaN. */
const struct origin *origin_of_nan(struct number nan);

/* The rest want the state's lock held. */

/* The likeliest maker of a number that has no mark, and lies in `buffer`. Adds to the clues. */
const struct origin *origin_likeliest(bool is_infinite, struct range buffer, uint16_t *clues);

/* Completes the observation of that number, and reports it. */
void origin_report(const struct origin *origin, struct number number,
                   struct mpidbg_observation *seen);

/* Lists all, for the NaNs that are left, or that another rank has read past MPI's buffers. */
void origins_report_all(void);

#endif
