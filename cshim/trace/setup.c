#include "trace/setup.h"

#include "base/job.h"
#include "base/options.h"
#include "base/words.h"
#include "trace/file.h"
#include "trace/interposer.h"
#include "trace/replay.h"
#include "trace/shuffle.h"
#include "trace/steering.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_JOBS = 100000 };

static uint64_t number_of(enum option option) {
  return option_is_set(option) ? strtoull(option_value(option), NULL, 10) : 0;
}

/* A script may start several. Each takes the first number that no other has, with a link that holds
 * its name, so its ranks agree without a message. 0 if that fails. */
static int job_number(const char *folder) {
  const struct mpidbg_text *name = words_at(header->world);
  char own[PATH_MAX], holder[PATH_MAX], path[PATH_MAX];
  int length = snprintf(own, sizeof own, "world %.*s", (int)name->bytes, (const char *)(name + 1));
  for (int number = 1; folder && number < MOST_JOBS; number++) {
    snprintf(path, sizeof path, "%s/job%d", folder, number);
    if (symlink(own, path) && errno != EEXIST)
      return 0;
    if (readlink(path, holder, sizeof holder) == length && !memcmp(own, holder, length))
      return number;
  }
  return 0;
}

static const char *file_in(enum option folder, int job, const char *suffix) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/job%d.rank%d.%s", option_value(folder), job, header->rank,
           suffix);
  return path;
}

void steering_publish(void) {
  header->steering =
      (option_is_set(OPTION_TRACE) ? MPIDBG_STEERING_TRACE : 0) |
      (option_is_set(OPTION_REPLAY) ? MPIDBG_STEERING_REPLAY : 0) |
      (option_is_set(OPTION_SEED) ? MPIDBG_STEERING_SHUFFLE : 0) |
      (option_is_set(OPTION_SYNC_COLLECTIVES) ? MPIDBG_STEERING_SYNC_COLLECTIVES : 0);
}

void steering_start(void) {
  if (!header->steering)
    return;
  int job = job_number(option_is_set(OPTION_HOSTS) ? option_value(OPTION_HOSTS) : job_directory());
  bool stops = option_is_set(OPTION_STOP_CALL) && (int)number_of(OPTION_STOP_RANK) == header->rank;
  state_lock();
  first_thread = self.index;
  interposer_init();
  if (job && header->steering & MPIDBG_STEERING_TRACE)
    trace_file_open(file_in(OPTION_TRACE, job, "trace"), number_of(OPTION_TRACE_LIMIT));
  if (job && header->steering & MPIDBG_STEERING_REPLAY)
    replay_open(file_in(OPTION_REPLAY, job, "trace"), stops ? number_of(OPTION_STOP_CALL) : 0);
  if (job && header->steering & MPIDBG_STEERING_SHUFFLE)
    shuffle_open(number_of(OPTION_SEED),
                 option_is_set(OPTION_CHOICES) ? file_in(OPTION_CHOICES, job, "choices") : "");
  steering = header->steering;
  state_unlock();
  replay_stop();
}

void steering_finish(void) {
  if (!steering)
    return;
  state_lock();
  trace_file_close(MPIDBG_ENDING_FINALIZED);
  state_unlock();
}
