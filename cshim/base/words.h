/* Blocks of any length in the state file, named by their first word. Callers hold the lock.
 *
 * A block is written before any record names it. Releasing it overwrites its start, and it may be
 * used again at once. So a reader in another process has to check each length that it finds there.
 */
#ifndef MPIDBG_BASE_WORDS_H
#define MPIDBG_BASE_WORDS_H

#include "base/state_file.h"

#pragma GCC visibility push(hidden)
extern struct pool word_pool;
#pragma GCC visibility pop

void words_init(void);

/* Both return 0 when there is no room. */
uint32_t words_store(const void *data, size_t bytes);
uint32_t words_store_text(const void *text, size_t bytes, unsigned unit);

void words_release(uint32_t block, size_t bytes);

static inline void *words_at(uint32_t block) { return (uint64_t *)word_pool.records + block; }

#endif
