#include "trace/file.h"

#include "base/memory.h"
#include "base/state_file.h"
#include "signals/dispatcher.h"
#include "signals/sigset.h"
#include "trace/coding.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { WINDOW_BYTES = 1 << 18, SHORTEST_CHUNK = 256 };
enum { END_BYTES = sizeof(struct mpidbg_chunk) + sizeof(struct mpidbg_trace_end) };
/* Left to the program's own output: this share of the disk, but no more than so many bytes. */
enum { SPARED_SHARE = 16, MOST_SPARED = 1 << 28 };

bool trace_is_written;

static char path[PATH_MAX];
static uint64_t most_bytes;
static uint8_t *window; /* which always has room for the end */
static uint64_t window_start;
static uint8_t *at;
static uint8_t *events, *last_event; /* the open chunk, and where its last event may start */
static volatile bool is_lost;

static uint64_t length(void) { return window_start + (at - window); }

static uint32_t adler32(const uint8_t *data, size_t bytes) {
  enum { PRIME = 65521 };
  uint64_t sum = 1, sums = 0; /* a chunk is too short to overflow these */
#pragma GCC unroll 8
  for (size_t i = 0; i < bytes; i++)
    sums += sum += data[i];
  return sums % PRIME << 16 | sum % PRIME;
}

static void put_header(uint8_t *place, struct mpidbg_chunk chunk) {
  atomic_signal_fence(memory_order_release);
  memcpy(place, &chunk, sizeof chunk);
}

static void close_events(void) {
  if (!events)
    return;
  const uint8_t *first = events + sizeof(struct mpidbg_chunk);
  put_header(events,
             (struct mpidbg_chunk){MPIDBG_CHUNK_EVENTS, at - first, adler32(first, at - first)});
  events = last_event = NULL;
}

static void put_chunk(enum mpidbg_chunk_kind kind, const void *data, size_t bytes) {
  memcpy(at + sizeof(struct mpidbg_chunk), data, bytes);
  put_header(at,
             (struct mpidbg_chunk){kind, bytes, adler32(at + sizeof(struct mpidbg_chunk), bytes)});
  at += sizeof(struct mpidbg_chunk) + bytes;
}

static void end(enum mpidbg_trace_ending ending, int error) {
  close_events();
  put_chunk(MPIDBG_CHUNK_END, &(struct mpidbg_trace_end){ending, error},
            sizeof(struct mpidbg_trace_end));
  trace_is_written = false;
  if (!is_lost && truncate(path, (off_t)length()))
    return; /* readers stop at the end in any case */
}

static bool would_fill_disk(int fd) {
  struct statfs disk;
  if (fstatfs(fd, &disk) || !disk.f_blocks)
    return false;
  uint64_t spared = MIN(disk.f_blocks * disk.f_bsize / SPARED_SHARE, MOST_SPARED);
  return disk.f_bavail * disk.f_bsize < spared + WINDOW_BYTES;
}

/* Returns 0 or an errno value. Opens the file anew: programs close descriptors of others. */
static int move_window(uint64_t start, int open_flags) {
  int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | open_flags, 0600);
  if (fd < 0)
    return errno;
  int error = would_fill_disk(fd) ? ENOSPC : file_map_more(window, WINDOW_BYTES, fd, start);
  close(fd);
  return error;
}

/* Ends the trace unless there is room for a chunk of so many bytes. */
static bool make_room(size_t bytes) {
  int saved_errno = errno;
  uint64_t position = length(), start = position & -(uint64_t)page_bytes();
  bytes += sizeof(struct mpidbg_chunk) + END_BYTES;
  close_events();
  int error = 0;
  if (is_lost) {
    end(MPIDBG_ENDING_DISK, EIO);
  } else if (position + bytes > most_bytes) {
    end(MPIDBG_ENDING_LIMIT, 0);
  } else if (at + bytes > window + WINDOW_BYTES && (error = move_window(start, 0))) {
    end(MPIDBG_ENDING_DISK, error);
  } else if (at + bytes > window + WINDOW_BYTES) {
    window_start = start;
    at = window + (position - start);
  }
  errno = saved_errno;
  return trace_is_written;
}

void trace_file_add_chunk(enum mpidbg_chunk_kind kind, const void *data, size_t bytes) {
  if (trace_is_written && make_room(bytes))
    put_chunk(kind, data, bytes);
}

/* Damage costs a reader the chunk that it is in, so a short trace has short ones. */
static RARE uint8_t *open_events(void) {
  enum { CHUNKS = 8 };
  size_t bytes = MIN(MAX(length() / CHUNKS, SHORTEST_CHUNK), LONGEST_CHUNK);
  if (!trace_is_written || !make_room(bytes))
    return NULL;
  put_header(events = at, (struct mpidbg_chunk){MPIDBG_CHUNK_EVENTS, 0, 0});
  at += sizeof(struct mpidbg_chunk);
  last_event = at + bytes - LONGEST_EVENT;
  return at;
}

uint8_t *trace_file_room(void) { return LIKELY(at < last_event) ? at : open_events(); }

void trace_file_commit(uint8_t *event_end) {
  at = event_end;
  put_header(events, (struct mpidbg_chunk){MPIDBG_CHUNK_EVENTS,
                                           at - events - sizeof(struct mpidbg_chunk), 0});
}

/* The file was cut short, or its disk copies on writing and is full. */
static bool claim(const siginfo_t *info, ucontext_t *context) {
  (void)context;
  if (info->si_code <= 0 || (uintptr_t)info->si_addr - (uintptr_t)window >= WINDOW_BYTES)
    return false;
  is_lost = true;
  return memory_replace(window, WINDOW_BYTES);
}

void trace_file_open(const char *name, uint64_t limit) {
  static const struct signal_client client = {.claim = claim};
  snprintf(path, sizeof path, "%s", name);
  most_bytes = limit;
  if (!(at = window = memory_reserve(WINDOW_BYTES)) || move_window(0, O_CREAT | O_EXCL))
    return; /* `mpidbg run` finds the file empty or missing */
  clients_register(SIGNAL_CLIENT_TRACE, &client);
  dispatcher_intercept(SIGNAL_CLIENT_TRACE, SIGNAL_BIT(SIGBUS));
  struct mpidbg_trace_header first = {MPIDBG_TRACE_MAGIC, MPIDBG_TRACE_FORMAT, header->rank,
                                      header->size, 0};
  first.checksum = adler32((uint8_t *)&first, offsetof(struct mpidbg_trace_header, checksum));
  memcpy(at, &first, sizeof first);
  at += sizeof first;
  trace_is_written = true;
}

void trace_file_close(enum mpidbg_trace_ending ending) {
  if (trace_is_written)
    end(ending, 0);
}
