/* QEMU lacks process_vm_readv(), with which the shim reads memory that may be unreadable. This
 * library is preloaded in its place, and has the kernel do the reading by way of a pipe.
 *
 * QEMU also shows a thread of its own among the program's, and dies of the signal with which a crash
 * freezes them. So that thread gets none. And it takes a signal that is sent with the details of a
 * fault for a fault of its own, so the details are dropped. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096, ARGUMENTS = 6 };

static long (*real)(long, ...);

static long qemus_thread;

__attribute__((constructor)) static void find_qemus_thread(void) {
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *entry; threads && !qemus_thread && (entry = readdir(threads));)
    if (atol(entry->d_name) != getpid())
      qemus_thread = atol(entry->d_name);
  if (threads)
    closedir(threads);
}

static long read_own(char *into, const struct iovec *from, long count) {
  int ends[2];
  long done = 0;
  if (real(SYS_pipe2, ends, 0) != 0)
    return -1;
  for (; count--; from++)
    for (char *at = from->iov_base, *end = at + from->iov_len; at < end;) {
      long bytes = PAGE - (long)at % PAGE < end - at ? PAGE - (long)at % PAGE : end - at;
      if (real(SYS_write, ends[1], at, bytes) != bytes) {
        count = 0;
        done = done ? done : -1;
        break;
      }
      done += real(SYS_read, ends[0], into + done, bytes);
      at += bytes;
    }
  real(SYS_close, ends[0]);
  real(SYS_close, ends[1]);
  return done;
}

long syscall(long number, ...) {
  long words[ARGUMENTS];
  va_list more;
  va_start(more, number);
  for (int i = 0; i < ARGUMENTS; i++)
    words[i] = va_arg(more, long);
  va_end(more);
  if (!real)
    real = dlsym(RTLD_NEXT, "syscall");
  if (number == SYS_process_vm_readv && words[2] == 1)
    return read_own(((struct iovec *)words[1])->iov_base, (struct iovec *)words[3], words[4]);
  if (number == SYS_tgkill && (int)words[1] == qemus_thread)
    return 0;
  if (number == SYS_rt_tgsigqueueinfo)
    return real(SYS_tgkill, words[0], words[1], words[2]);
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
