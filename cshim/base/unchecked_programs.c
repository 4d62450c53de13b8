#include "base/unchecked_programs.h"

#include "base/job.h"
#include "base/options.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file in the shared folder is costly, and no program with an MPI linked into it is smaller. */
enum { LARGE_PROGRAM = 1 << 19 };

struct message {
  uint16_t bytes;
  char texts[PIPE_BUF / 2];
};

static void append(struct message *message, const char *text) {
  size_t bytes = strlen(text) + 1;
  if (bytes <= sizeof message->texts - message->bytes) {
    memcpy(message->texts + message->bytes, text, bytes);
    message->bytes += bytes;
  }
}

static void deliver(const struct message *message, const char *topic, const char *file) {
  char path[PATH_MAX / 2];
  int flags = O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW; /* as a reader, it gets no SIGPIPE */
  if (job_shared_directory()) {
    /* One for each program, however many ranks run it. */
    snprintf(path, sizeof path, "%s/%llx.%s.unchecked", job_shared_directory(),
             (unsigned long long)hash_bytes(0, file, strlen(file)), topic);
    flags |= O_CREAT | O_EXCL;
  } else {
    snprintf(path, sizeof path, "%s/unchecked", job_directory());
  }
  int fd = open(path, flags, 0600);
  if (fd >= 0) {
    ssize_t ignored = write(fd, message, sizeof message->bytes + message->bytes);
    (void)ignored;
    close(fd);
  }
}

static void tell(const char *topic, const char *detail, pid_t pid, const char *file,
                 char *const *arguments) {
  struct message message = {0};
  char text[PATH_MAX / 8];
  append(&message, topic);
  append(&message, strlen(detail) < sizeof text ? detail : "?");
  snprintf(text, sizeof text, "%d", pid);
  append(&message, text);
  append(&message, getcwd(text, sizeof text) ? text : "");
  append(&message, file);
  for (size_t i = 1; arguments && arguments[0] && arguments[i]; i++)
    append(&message, arguments[i]);
  deliver(&message, topic, file);
}

void unchecked_tell(const char *topic, const char *detail) {
  char file[PATH_MAX / 8] = "";
  if (job_is_on() && readlink("/proc/self/exe", file, sizeof file - 1) > 0)
    tell(topic, detail, getpid(), file, NULL);
}

void unchecked_notice(const char *topic, const char *detail) {
  job_leave_notice(topic, detail);
  unchecked_tell(topic, detail);
}

static bool is_program(const char *path, struct stat *status) {
  return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_mode & 0111;
}

/* As execvp() does. False if there is none, as while a shell tries each folder of its PATH. */
static bool locate(const struct program *program, char *path, size_t bytes, struct stat *status) {
  if (!program->search_path || strchr(program->file, '/'))
    return (size_t)snprintf(path, bytes, "%s", program->file) < bytes && is_program(path, status);
  const char *folder = getenv("PATH");
  if (!folder)
    folder = "/bin:/usr/bin";
  for (int length;; folder += length + 1) {
    length = (int)strcspn(folder, ":");
    snprintf(path, bytes, "%.*s%s%s", length, folder, length ? "/" : "", program->file);
    if (is_program(path, status))
      return true;
    if (!folder[length])
      return false;
  }
}

static RARE void consider(const struct program *program, pid_t pid) {
  char path[PATH_MAX / 4];
  struct stat status;
  if (!locate(program, path, sizeof path, &status))
    return;
  const char *name = after_last(path, '/');
  const char *preload = variable_in(program->environment, "LD_PRELOAD");
  if (!preload || !strstr(preload, "libmpidbg") ||
      !variable_in(program->environment, option_variable(OPTION_JOB))) {
    tell("environment", "", pid, path, program->arguments);
  } else if (!strcmp(name, "srun") || !strcmp(name, "sbatch")) {
    const char *exported = variable_in(program->environment, "SRUN_EXPORT_ENV");
    exported = exported ? exported : variable_in(program->environment, "SLURM_EXPORT_ENV");
    exported = strcmp(name, "srun") ? variable_in(program->environment, "SBATCH_EXPORT") : exported;
    tell("slurm", exported ? exported : "ALL", pid, path, program->arguments);
  } else if (!job_shared_directory() || status.st_size >= LARGE_PROGRAM) {
    tell("program", "", pid, path, NULL);
  }
}

void unchecked_consider(const struct program *program, pid_t pid) {
  int saved_errno = errno;
  if (program->file && job_is_on())
    consider(program, pid);
  errno = saved_errno;
}

void unchecked_consider_shell(void) {
  unchecked_consider(&(struct program){.file = "/bin/sh", .environment = environ}, getpid());
}
