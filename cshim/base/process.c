#include "base/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t owner; /* of our variables */

static void become_owner(void) { owner = getpid(); }

/* vfork() runs no such handler. */
__attribute__((constructor)) static void follow_forks(void) {
  become_owner();
  pthread_atfork(NULL, NULL, become_owner);
}

bool process_is_vfork_child(void) { return owner && owner != getpid(); }

/* Looked up before main(), since a signal handler may find the environment's page protected. */
bool process_is_under_valgrind(void) {
  static enum { UNKNOWN, NO, YES } answer;
  if (answer == UNKNOWN) {
    const char *preloaded = getenv("LD_PRELOAD");
    answer = preloaded && strstr(preloaded, "vgpreload") ? YES : NO;
  }
  return answer == YES;
}

int process_thread_id(void) { return (int)syscall(SYS_gettid); }

/* Each thread is a link of this folder. */
unsigned process_thread_count(void) {
  struct stat tasks;
  return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink - 2 : 0;
}

int process_open(pid_t pid, const char *file) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
  return open(path, O_RDONLY | O_CLOEXEC);
}

size_t process_read(pid_t pid, const char *file, char *text, size_t bytes) {
  int fd = process_open(pid, file);
  ssize_t length = fd < 0 ? 0 : read(fd, text, bytes - 1);
  if (fd >= 0)
    close(fd);
  text[MAX(length, 0)] = '\0';
  return MAX(length, 0);
}

bool process_variable(pid_t pid, const char *name, char *value, size_t bytes) {
  char chunk[1024];
  size_t named = strlen(name) + 1; /* with the = */
  size_t at = 0;                   /* in the entry */
  bool differs = false;
  bool is_found = false;
  int fd = process_open(pid, "environ");
  for (ssize_t got; fd >= 0 && !is_found && (got = read(fd, chunk, sizeof chunk)) > 0;)
    for (ssize_t i = 0; i < got && !is_found; i++) {
      if (at < named)
        differs |= chunk[i] != (name[at] ? name[at] : '=');
      else if (!differs)
        value[MIN(at - named, bytes - 1)] = at - named < bytes - 1 ? chunk[i] : '\0';
      is_found = !chunk[i] && !differs;
      differs &= chunk[i] != '\0';
      at = chunk[i] ? at + 1 : 0;
    }
  if (fd >= 0)
    close(fd);
  return is_found;
}

uint64_t process_stat(pid_t pid, enum stat_field wanted) {
  char text[512];
  char file[32]; /* the first thread's, since QEMU makes up that of the process */
  snprintf(file, sizeof file, "task/%d/stat", pid);
  const char *at = process_read(pid, file, text, sizeof text) ? strrchr(text, ')') : NULL;
  for (unsigned field = 2; at && field < wanted; field++)
    at = strchr(at + 1, ' ');
  return at ? strtoull(at, NULL, 10) : 0;
}
