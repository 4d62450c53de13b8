#include "base/state_file.h"

#include "base/launcher.h"
#include "base/memory.h"
#include "base/options.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { FIRST_EXTENT_BYTES = 16384 };

struct mpidbg_header *mpidbg_state;
struct mpidbg_header *header;

static char path[PATH_MAX];
static uint64_t file_bytes;

static uint64_t soft_limit(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

int file_map_more(void *reserved, size_t bytes, int fd, uint64_t offset) {
  if (offset + bytes > soft_limit(RLIMIT_FSIZE))
    return EFBIG; /* asking the kernel would raise SIGXFSZ */
  int error;
  do
    error = posix_fallocate(fd, (off_t)offset, (off_t)bytes);
  while (error == EINTR);
  return error || memory_map_file(reserved, bytes, fd, offset) ? error : errno;
}

/* Opens the file anew each time: programs close and reuse descriptors that are not theirs. */
static int append(void *reserved, size_t bytes, int open_flags) {
  int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | open_flags, 0600);
  if (fd < 0)
    return errno;
  int error = file_map_more(reserved, bytes, fd, file_bytes);
  close(fd);
  if (!error)
    file_bytes += bytes;
  return error;
}

int state_file_open(const char *directory) {
  launcher_join_world(directory);
  size_t bytes = page_round_up(sizeof *header);
  void *reserved = memory_reserve(bytes);
  if (!reserved)
    return errno;
  int error = EEXIST;
  /* A pid comes round again in a long job, and at once in another pid namespace. */
  for (unsigned attempt = 0; error == EEXIST; attempt++) {
    snprintf(path, sizeof path, "%s/%d.%u.state", directory, getpid(), attempt);
    error = append(reserved, bytes, O_CREAT | O_EXCL);
  }
  if (error) {
    unlink(path);
    memory_release(reserved, bytes);
    return error;
  }
  header = reserved;
  header->layout = MPIDBG_LAYOUT;
  header->address = (uintptr_t)header;
  return 0;
}

void state_file_publish(void) {
  atomic_thread_fence(memory_order_release);
  header->magic = MPIDBG_MAGIC;
  mpidbg_state = header;
}

static void make_private(int fd, uint64_t address, struct mpidbg_extent extent) {
  volatile char *copy = memory_map_copy((void *)address, extent.bytes, fd, extent.offset);
  if (copy)
    *copy = *copy;
}

/* By default the kernel dumps no shared file, but all of a private one that was written to. */
void state_file_keep_for_core(void) {
  int fd = header && soft_limit(RLIMIT_CORE) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  for (int id = 0; fd >= 0 && id < MPIDBG_TABLE_COUNT; id++) {
    const struct mpidbg_table *table = &header->tables[id];
    uint64_t address = table->address;
    for (uint32_t i = 0; i < MIN(table->extent_count, MPIDBG_EXTENTS); i++) {
      make_private(fd, address, table->extents[i]);
      address += table->extents[i].bytes;
    }
  }
  if (fd >= 0) {
    make_private(fd, (uintptr_t)header, (struct mpidbg_extent){0, sizeof *header});
    close(fd);
  }
}

/* So that a test can fill a table. */
static uint32_t shrunk(enum mpidbg_table_id id, uint32_t capacity) {
  const char *text = option_value(OPTION_SHRINK);
  unsigned long factor = text ? strtoul(text, NULL, 10) : 1;
  uint32_t least = id == MPIDBG_TABLE_WORDS ? 1 << 16 : 16;
  return MAX(capacity / MAX(factor, 1), MIN(least, capacity));
}

void pool_init(struct pool *pool, enum mpidbg_table_id id, size_t record_bytes,
               size_t private_bytes, uint32_t capacity) {
  capacity = shrunk(id, capacity);
  *pool = (struct pool){
      .records = memory_reserve(page_round_up(capacity * record_bytes)),
      .privates = memory_reserve(page_round_up(capacity * private_bytes + 1)),
      .table = &header->tables[id],
      .private_bytes = private_bytes,
  };
  pool->table->address = (uintptr_t)pool->records;
  pool->table->record_bytes = record_bytes;
  pool->table->capacity = pool->records && pool->privates ? capacity : 0;
  pool->table->used = 1;
}

static bool commit(struct pool *pool, size_t needed) {
  struct mpidbg_table *table = pool->table;
  size_t mapped = 0;
  for (uint32_t i = 0; i < table->extent_count; i++)
    mapped += table->extents[i].bytes;
  size_t total = MAX(MAX(2 * mapped, FIRST_EXTENT_BYTES), needed * table->record_bytes);
  total = page_round_up(MIN(total, (size_t)table->capacity * table->record_bytes));
  size_t records = MIN(total / table->record_bytes, table->capacity);
  struct mpidbg_extent extent = {file_bytes, total - mapped};
  if (!memory_commit(pool->privates, records * pool->private_bytes) ||
      append((char *)pool->records + mapped, extent.bytes, 0) != 0) {
    /* Asking again on every call would slow the job to a crawl. */
    table->capacity = pool->committed;
    note_gap(MPIDBG_GAP_STORAGE);
    return false;
  }
  table->extents[table->extent_count] = extent;
  atomic_thread_fence(memory_order_release);
  table->extent_count++;
  pool->committed = records;
  return true;
}

uint32_t pool_extend(struct pool *pool, uint32_t count) {
  uint32_t first = pool->table->used;
  size_t needed = (size_t)first + count;
  if (needed > pool->table->capacity || (needed > pool->committed && !commit(pool, needed)))
    return 0;
  atomic_thread_fence(memory_order_release);
  pool->table->used = needed;
  return first;
}
