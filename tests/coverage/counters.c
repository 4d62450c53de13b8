/* gcov saves its counters when a process exits, but the ranks that matter most crash or are killed.
 * So every process counts straight into one shared file, and a last one saves it in gcov's form. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

extern char counters_start[], counters_end[];
void __real___gcov_exit(void);

/* With bare system calls, since the shim wraps some of these and has not started yet. */
__attribute__((constructor(101))) static void share_counters(void) {
  long size = counters_end - counters_start;
  long file = syscall(SYS_openat, AT_FDCWD, COUNTERS_FILE, O_RDWR | O_CREAT, 0600);
  if (file < 0)
    return;
  if (syscall(SYS_lseek, file, 0L, SEEK_END) == size || syscall(SYS_ftruncate, file, size) == 0)
    syscall(SYS_mmap, counters_start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0L);
  syscall(SYS_close, file);
}

void __wrap___gcov_exit(void) {
  if (getenv("TEST_SAVE_COUNTERS"))
    __real___gcov_exit();
}
