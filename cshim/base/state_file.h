/* The state file and its tables (see contract/state.h). Callers hold the lock.
 *
 * A table never moves. Its storage is allocated before it is mapped, so a full disk makes
 * pool_take() fail instead of raising SIGBUS in the program.
 *
 * Only this process writes the tables. Other processes read them at any moment, also after this one
 * has died. They may assume that the header is whole once it has its magic number, that each record
 * below `used` lies in the file, and that a record is whole while its sequence number is even. A
 * record that has been given back keeps its old contents until it is taken again.
 */
#ifndef MPIDBG_BASE_STATE_FILE_H
#define MPIDBG_BASE_STATE_FILE_H

#include "base/shim.h"

/* Exported, for readers that have the rank's memory but not its file. */
extern EXPORT struct mpidbg_header *mpidbg_state;

#pragma GCC visibility push(hidden)
extern struct mpidbg_header *header;
#pragma GCC visibility pop

/* A table, and beside each record a private part that readers have no use for. The private part
 * starts with a uint32_t that the pool overwrites while the record is free. */
struct pool {
  void *records;
  void *privates;
  struct mpidbg_table *table;
  uint32_t private_bytes;
  uint32_t committed;
  uint32_t first_free;
};

/* Allocates that part of any file, and maps it. Returns 0 or an errno value, as the next does. */
int file_map_more(void *reserved, size_t bytes, int fd, uint64_t offset);

int state_file_open(const char *directory);
void state_file_publish(void);

/* In a process that is about to die. Readers see no later change. */
void state_file_keep_for_core(void);

void pool_init(struct pool *pool, enum mpidbg_table_id id, size_t record_bytes,
               size_t private_bytes, uint32_t capacity);

/* The first of `count` records never used before, or 0. */
uint32_t pool_extend(struct pool *pool, uint32_t count);

static inline uint32_t *pool_link(const struct pool *pool, uint32_t index) {
  return (uint32_t *)((char *)pool->privates + (size_t)index * pool->private_bytes);
}

static inline uint32_t pool_take(struct pool *pool) {
  uint32_t index = pool->first_free;
  if (UNLIKELY(!index))
    return pool_extend(pool, 1);
  pool->first_free = *pool_link(pool, index);
  return index;
}

static inline bool pool_is_full(const struct pool *pool) {
  return !pool->first_free && pool->table->used >= pool->table->capacity;
}

static inline void pool_give(struct pool *pool, uint32_t index) {
  *pool_link(pool, index) = pool->first_free;
  pool->first_free = index;
}

/* Delays the reuse of records that the call history may still name. */
struct retired {
  uint32_t indices[MPIDBG_HISTORY];
  uint32_t next;
};

/* Returns the record that has now waited long enough, or 0. */
static inline uint32_t retire(struct retired *retired, uint32_t index) {
  uint32_t *slot = &retired->indices[retired->next++ % MPIDBG_HISTORY];
  uint32_t oldest = *slot;
  *slot = index;
  return oldest;
}

static inline uint32_t id_index(uint32_t id) { return id & ((1U << MPIDBG_INDEX_BITS) - 1); }

static inline uint32_t id_after(uint32_t old_id, uint32_t index) {
  return (((old_id >> MPIDBG_INDEX_BITS) + 1) << MPIDBG_INDEX_BITS) | index;
}

/* Around a change of a record that has a sequence number, which is odd in between. */
static inline void record_begin(uint32_t *sequence) {
  *sequence |= 1;
  atomic_thread_fence(memory_order_release);
}

static inline void record_end(uint32_t *sequence) {
  atomic_thread_fence(memory_order_release);
  ++*sequence;
  atomic_signal_fence(memory_order_seq_cst);
}

/* Needs no lock. */
static inline void note_gap(enum mpidbg_gap gap) {
  __atomic_fetch_add(&header->gaps[gap], 1, __ATOMIC_RELAXED);
}

#endif
