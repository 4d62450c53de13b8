#include "stack/incident.h"

#include "base/job.h"
#include "base/launcher.h"
#include "base/process.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

void incident_describe(struct mpidbg_origin *origin) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  origin->magic = MPIDBG_MAGIC;
  origin->layout = MPIDBG_LAYOUT;
  origin->pid = getpid();
  origin->tid = process_thread_id();
  origin->rank = -1;
  origin->start_time = process_start_time(getpid());
  origin->nanoseconds = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
  /* Last, since the environment may be overwritten. */
  origin->rank = launcher_rank();
  launcher_world_name(origin->world, sizeof origin->world);
}

void incident_trace(struct mpidbg_trace *trace, const struct stack *stack) {
  trace->depth = stack->depth;
  for (unsigned i = 0; i < stack->depth; i++) {
    trace->pcs[i] = stack->frames[i].pc;
    trace->sps[i] = stack->frames[i].sp;
  }
}

static void append_maps(int fd) {
  char chunk[512];
  int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  for (ssize_t got; maps >= 0 && (got = read(maps, chunk, sizeof chunk)) > 0;)
    if (write(fd, chunk, got) != got)
      break;
  if (maps >= 0)
    close(maps);
}

const char *incident_publish(const char *suffix, const void *record, size_t bytes) {
  static char partial[PATH_MAX], whole[PATH_MAX + 16];
  static unsigned count;
  const char *directory = job_directory();
  if (!directory)
    return NULL;
  snprintf(partial, sizeof partial, "%s/%d.%llu.%u", directory, getpid(),
           (unsigned long long)process_start_time(getpid()), count++);
  snprintf(whole, sizeof whole, "%s.%s", partial, suffix);
  int fd = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd < 0)
    return NULL;
  bool written = write(fd, record, bytes) == (ssize_t)bytes;
  append_maps(fd);
  close(fd);
  return written && rename(partial, whole) == 0 ? whole : NULL;
}
