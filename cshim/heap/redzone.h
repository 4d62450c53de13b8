/* For --redzones: known bytes after each heap block, and the stack that allocated it. They are
 * checked when the block is freed, at the end, and after a crash. At level `watch`, a fence (see
 * fence.h) also stops the write itself.
 *
 * Any thread writes the table, under a lock of its own. The check after a crash does without that
 * lock, and so may fault on an entry that is half written. The crash capture recovers from that.
 */
#ifndef MPIDBG_HEAP_REDZONE_H
#define MPIDBG_HEAP_REDZONE_H

#include "stack/unwind.h"

/* The block has MPIDBG_PADDING more bytes than these. `pc` is in the allocator's caller, and
 * `stack` is from there, or NULL if it has not been taken yet. */
void redzone_add(void *block, size_t bytes, void *pc, const struct stack *stack);

/* Before the allocator gets it back. Returns its size, like the next; SIZE_MAX without padding. */
size_t redzone_remove(void *block, void *pc);
size_t redzone_size(void *block);

/* A fence has stopped a write to that byte of the block. False if that is no news. */
bool redzone_report_write(const void *block, size_t offset, const struct stack *stack,
                          bool is_held);

void redzones_init(void);
void redzones_check(void);
void redzones_check_after_crash(void);

#endif
