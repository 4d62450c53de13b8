/* For --redzones at level `watch`: a page that cannot be written, at the end of a heap block.
 *
 * A block has to keep its alignment, so its end is seldom that of a page. The few bytes that are
 * left over can start a page of their own before the fence, as its *tail*, which watch/tails.h
 * guards. Otherwise they leave some *slack* before the fence. A fence can always be read, and the
 * block's red zone is still there.
 *
 * Any thread may call these, also in a signal handler. They have a lock of their own, which comes
 * after the state's and that of the red zones. A function that cannot get it acts as if there were
 * no fences.
 */
#ifndef MPIDBG_HEAP_FENCE_H
#define MPIDBG_HEAP_FENCE_H

#include "base/ranges.h"
#include "stack/unwind.h"

enum { MOST_TAILS = 1024 };

struct fenced {
  char *memory; /* the allocator's own block, which holds all the rest; NULL: none */
  char *start;
  size_t bytes;
  bool has_tail;
};

#pragma GCC visibility push(hidden)
extern bool fences_are_on; /* and then for good */
#pragma GCC visibility pop

void fences_start(void);

/* Moves the counts into the state file. */
void fences_publish(void);

void fences_allow_tails(bool are_allowed);

/* Around fork(), within the lock of the red zones. */
void fences_begin_fork(void);
void fences_end_fork(bool is_child);

/* Making a fenced block. */

/* Returns a fence that is not yet in use, or 0 if the block has to do without. `memory_bytes` gets
 * what the block then needs from the allocator. */
uint32_t fence_reserve(size_t bytes, size_t alignment, const struct stack *stack,
                       size_t *memory_bytes);

/* Returns where the block starts. Without `memory`, it gives the fence back. */
char *fence_place(uint32_t index, char *memory);

/* Once its red zone is written. Returns whether the block has a fence. */
bool fence_raise(const void *start);

/* Ending one. */

/* Lowers the fence and hides the block, whose address the allocator is about to get back. Returns
 * the fence, or 0. One of the next two has to follow. */
uint32_t fence_withdraw(const void *start, struct fenced *block);
void fence_discard(uint32_t index);
void fence_bring_back(uint32_t index);

struct fenced fenced_at(const void *start);

/* Faults. */

/* The block whose fence is up, and holds the address. */
struct fenced fenced_behind(uintptr_t address);

/* Changes when a fence is lowered under a live block, to tell a fault that is ours
 * but came late. */
uint64_t fences_generation(void);

/* Until fence_raise(), for a system call that would fail on it. */
void fence_lower(const void *start);

/* After an overrun, so that the instruction can go ahead. */
void fence_abandon(const void *start);

/* What else happens in the process. */

/* The program changes the protection of these pages, or gives them to MPI. */
void fences_abandon_in(struct range pages);

/* The program makes a system call that may add to its mappings, of which it may have only so many.
 */
void fences_make_way_for_mapping(void);

/* No more blocks get a fence, since the program may give one to the allocator behind our back. */
void fences_stop_making(void);

/* For the tails. These take no lock. The second charges its time to the fences. */
void fences_count_breach(enum mpidbg_breach cause);
bool fence_protect_page(uintptr_t page, bool is_up);

#endif
