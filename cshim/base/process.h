/* Facts about this process and others, from the kernel. All of this is safe in a signal handler. */
#ifndef MPIDBG_BASE_PROCESS_H
#define MPIDBG_BASE_PROCESS_H

#include "base/shim.h"

#include <sys/types.h>

/* The child of vfork() shares our variables with its parent, and so must change none of them. */
bool process_is_vfork_child(void);

bool process_is_under_valgrind(void);

/* The calling thread's id. */
int process_thread_id(void);

/* With those that glibc and the kernel make. 0 if unknown. */
unsigned process_thread_count(void);

/* These take the name of a file in /proc/PID. The second adds a NUL, and returns the length. */
int process_open(pid_t pid, const char *file);
size_t process_read(pid_t pid, const char *file, char *text, size_t bytes);

/* Whether the process started with that variable; false for another user's. The value is cut to
 * fit. */
bool process_variable(pid_t pid, const char *name, char *value, size_t bytes);

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum stat_field {
  STAT_PARENT = 4,
  STAT_FLAGS = 9,
  STAT_START_TIME = 22, /* in clock ticks since the boot */
  STAT_RESIDENT_PAGES = 24,
};

/* 0 for a process that has ended. */
uint64_t process_stat(pid_t pid, enum stat_field wanted);

static inline uint64_t process_start_time(pid_t pid) { return process_stat(pid, STAT_START_TIME); }

#endif
