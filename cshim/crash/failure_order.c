#include "crash/failure_order.h"

#include "base/job.h"
#include "base/process.h"
#include "base/state_file.h"
#include "stack/unwind.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Its memory and sockets go before the process does. */
static bool is_gone(int pid) {
  enum { EXITING = 4 };
  uint64_t flags = process_stat(pid, STAT_FLAGS);
  return flags ? flags & EXITING : kill(pid, 0) != 0 && errno == ESRCH;
}

/* The pid in that state file, if its rank ended before MPI_Finalize. Otherwise 0. */
static int lost_in(int folder, const char *name) {
  enum { NEEDED = offsetof(struct mpidbg_header, start_time) };
  static struct mpidbg_header other;
  const char *suffix = strrchr(name, '.');
  int fd = suffix && !strcmp(suffix, ".state") ? openat(folder, name, O_RDONLY | O_CLOEXEC) : -1;
  if (fd < 0)
    return 0;
  bool is_whole = read(fd, &other, NEEDED) == NEEDED && other.magic == MPIDBG_MAGIC;
  close(fd);
  bool may_be_peer = is_whole && other.size == header->size && other.rank != header->rank;
  return may_be_peer && other.phase == MPIDBG_PHASE_RUNNING && is_gone(other.pid) ? other.pid : 0;
}

static int find_lost(void) {
  _Alignas(struct dirent64) char entries[1024];
  const char *directory = job_directory();
  int fd = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  int lost = 0;
  for (long got;
       fd >= 0 && !lost && (got = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;)
    for (long at = 0; at < got && !lost; at += ((struct dirent64 *)(entries + at))->d_reclen)
      lost = lost_in(fd, ((struct dirent64 *)(entries + at))->d_name);
  if (fd >= 0)
    close(fd);
  return lost;
}

static bool is_running_rank(void) {
  return header && header->phase == MPIDBG_PHASE_RUNNING && header->pid == getpid();
}

void failure_note(void) {
  static atomic_flag noted = ATOMIC_FLAG_INIT;
  if (!is_running_rank() || atomic_flag_test_and_set(&noted))
    return;
  int saved_errno = errno;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  header->outlived = find_lost();
  header->failed_at = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
  errno = saved_errno;
}

void failure_note_exit(int status) {
  if (is_running_rank() && (status || stack_has_signal(NULL)))
    failure_note();
}
