#include "watch/peer_copy.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_memory(pid_t pid) {
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/mem", pid);
  return open(path, O_RDWR | O_CLOEXEC);
}

bool peer_copy_can_force(void) {
  /* These kernel modules copy between ranks in ways of their own. */
  if (access("/dev/xpmem", R_OK) == 0 || access("/dev/knem", R_OK) == 0)
    return false;
  void *page = memory_reserve(page_bytes());
  int fd = open_memory(getpid());
  bool works = page && fd >= 0 && pwrite(fd, "", 1, (off_t)(uintptr_t)page) == 1;
  if (fd >= 0)
    close(fd);
  memory_release(page, page_bytes());
  return works;
}

struct cursor {
  const struct iovec *part, *end;
  size_t offset;
};

/* Returns how many bytes follow in one piece. */
static size_t advance(struct cursor *cursor, size_t bytes) {
  cursor->offset += bytes;
  for (; cursor->part < cursor->end && cursor->offset >= cursor->part->iov_len; cursor->part++)
    cursor->offset -= cursor->part->iov_len;
  return cursor->part < cursor->end ? cursor->part->iov_len - cursor->offset : 0;
}

/* Shared memory cannot be forced. Its rank opens it in its next MPI call, or once it has no time
 * left for steps, and MPI need not make progress before that. A page that stays readable is not one
 * that we have protected. */
static ssize_t write_patiently(int fd, pid_t pid, const void *ours, size_t bytes, off_t theirs) {
  enum { MOST_REFUSALS = 1000, PAUSE_MICROSECONDS = 50 };
  char byte = 0;
  struct iovec here = {&byte, 1}, there = {(void *)theirs, 1};
  ssize_t done = 0;
  for (int refusals = 0; (done = pwrite(fd, ours, bytes, theirs)) < 0; usleep(PAUSE_MICROSECONDS)) {
    refusals = syscall(SYS_process_vm_readv, pid, &here, 1, &there, 1, 0) == 1 ? refusals + 1 : 0;
    if (level < MPIDBG_LEVEL_WATCH || refusals == MOST_REFUSALS || pread(fd, &byte, 1, theirs) != 1)
      break;
  }
  return done;
}

ssize_t peer_copy(enum peer_direction direction, pid_t pid, const struct iovec *local_parts,
                  unsigned long local_count, const struct iovec *remote_parts,
                  unsigned long remote_count, unsigned long flags) {
  ssize_t result = syscall(direction == PEER_READ ? SYS_process_vm_readv : SYS_process_vm_writev,
                           pid, local_parts, local_count, remote_parts, remote_count, flags);
  if (!recording || !self.call || (result < 0 && errno != EFAULT))
    return result;
  struct cursor local = {local_parts, local_parts + local_count, 0};
  struct cursor remote = {remote_parts, remote_parts + remote_count, 0};
  int saved_errno = errno;
  int fd = -1;
  ssize_t total = 0;
  for (ssize_t done = MAX(result, 0); done >= 0;) {
    size_t here = advance(&local, done);
    size_t there = advance(&remote, done);
    total += done;
    if (!here || !there || (fd < 0 && (fd = open_memory(pid)) < 0))
      break;
    char *ours = (char *)local.part->iov_base + local.offset;
    off_t theirs = (off_t)((uintptr_t)remote.part->iov_base + remote.offset);
    done = direction == PEER_READ ? pread(fd, ours, MIN(here, there), theirs)
                                  : write_patiently(fd, pid, ours, MIN(here, there), theirs);
    done = done ? done : -1;
  }
  if (fd >= 0)
    close(fd);
  errno = saved_errno;
  return total ? total : result;
}
