#include "watch/system_calls.h"

#include "base/memory.h"
#include "signals/actions.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#if defined(__x86_64__)

/* Argument `pointer`, from 1, points at `bytes` bytes, times argument `count` if that is not 0. */
struct use {
  uint8_t pointer, count;
  uint16_t bytes;
};

enum { TIME = 16, DESCRIPTOR_SET = 128, SOCKET_ADDRESS = 128, SMALL = 256 };

static const struct {
  int number;
  enum system_call kind;
  struct use uses[MOST_PINS];
} known[] = {
    {SYS_futex, CALL_IS_KNOWN, {{1, 0, 4}, {4, 0, TIME}, {5, 0, 4}}},
    {SYS_read, CALL_FILLS, {{2, 3, 1}}},
    {SYS_pread64, CALL_FILLS, {{2, 3, 1}}},
    {SYS_write, CALL_DRAINS, {{2, 3, 1}}},
    {SYS_pwrite64, CALL_DRAINS, {{2, 3, 1}}},
    {SYS_recvfrom, CALL_IS_KNOWN, {{2, 3, 1}, {5, 0, SOCKET_ADDRESS}, {6, 0, 4}}},
    {SYS_accept, CALL_IS_KNOWN, {{2, 0, SOCKET_ADDRESS}, {3, 0, 4}}},
    {SYS_accept4, CALL_IS_KNOWN, {{2, 0, SOCKET_ADDRESS}, {3, 0, 4}}},
    {SYS_poll, CALL_IS_KNOWN, {{1, 2, 8}}},
    {SYS_ppoll, CALL_IS_KNOWN, {{1, 2, 8}, {3, 0, TIME}, {4, 0, 8}}},
    {SYS_select,
     CALL_IS_KNOWN,
     {{2, 0, DESCRIPTOR_SET}, {3, 0, DESCRIPTOR_SET}, {4, 0, DESCRIPTOR_SET}, {5, 0, TIME}}},
    {SYS_epoll_wait, CALL_IS_KNOWN, {{2, 3, 12}}},
    {SYS_epoll_pwait, CALL_IS_KNOWN, {{2, 3, 12}, {5, 0, 8}}},
    {SYS_epoll_ctl, CALL_IS_KNOWN, {{4, 0, 12}}},
    {SYS_nanosleep, CALL_IS_KNOWN, {{1, 0, TIME}, {2, 0, TIME}}},
    {SYS_clock_nanosleep, CALL_IS_KNOWN, {{3, 0, TIME}, {4, 0, TIME}}},
    {SYS_rt_sigtimedwait, CALL_IS_KNOWN, {{1, 0, 8}, {2, 0, SMALL}, {3, 0, TIME}}},
    {SYS_wait4, CALL_IS_KNOWN, {{2, 0, 4}, {4, 0, SMALL}}},
    {.number = SYS_sched_yield},
    {.number = SYS_pause},
    {.number = SYS_getpid},
    {.number = SYS_gettid},
    {.number = SYS_lseek},
    {.number = SYS_close},
};

enum { IO_URING_SETUP = 425, IO_URING_ENTER = 426, CLONE3 = 435 };

static const int escaping[] = {SYS_clone,  CLONE3,         SYS_fork,         SYS_vfork,
                               SYS_execve, SYS_execveat,   SYS_rt_sigreturn, SYS_sigaltstack,
                               SYS_exit,   SYS_exit_group, SYS_prctl,        SYS_seccomp};

/* Through the kernel, since the program may have passed any pointer. */
static bool may_block_our_signals(const int64_t arguments[6]) {
  uint64_t mask = 0;
  return arguments[1] && arguments[0] != SIG_UNBLOCK &&
         (!memory_fetch(&mask, arguments[1], sizeof mask) || (mask & actions_intercepted()));
}

int system_call_gathers(int number, const int64_t arguments[6], struct range parts[MOST_PINS]) {
  struct iovec given[MOST_PINS] = {0};
  int count = number == SYS_writev ? (int)MIN((uint32_t)arguments[2], MOST_PINS) : 0;
  if (!count || !memory_fetch(given, arguments[1], count * sizeof *given))
    return 0;
  for (int i = 0; i < count; i++) {
    uintptr_t low = (uintptr_t)given[i].iov_base;
    parts[i] = (struct range){(int64_t)low, (int64_t)(low + given[i].iov_len)};
  }
  return count;
}

bool system_call_may_escape(int number, const int64_t arguments[6]) {
  for (size_t i = 0; i < COUNT_OF(escaping); i++)
    if (escaping[i] == number)
      return true;
  return number == SYS_rt_sigprocmask && may_block_our_signals(arguments);
}

enum system_call system_call_examine(int number, const int64_t arguments[6],
                                     struct range pins[MOST_PINS]) {
  size_t row = 0;
  while (row < COUNT_OF(known) && known[row].number != number)
    row++;
  if (row == COUNT_OF(known))
    return CALL_IS_OPAQUE;
  for (int i = 0; i < MOST_PINS && known[row].uses[i].pointer; i++) {
    struct use use = known[row].uses[i];
    /* Unused arguments hold anything, so keep the sums in range. */
    int64_t low = arguments[use.pointer - 1] & ((INT64_C(1) << 57) - 1);
    int64_t count = use.count ? (int64_t)MIN((uint64_t)arguments[use.count - 1], UINT32_MAX) : 1;
    pins[i] = (struct range){low, low + count * use.bytes};
  }
  return known[row].kind;
}

/* Our own sigaction() keeps the first three from the kernel. glibc's handler for the last leaves a
 * system call without ending the step over it. */
static enum system_call_effect effect_of_handler(int64_t number) {
  enum { CANCEL = 32 };
  bool hides = number == SIGSEGV || number == SIGTRAP || number == SIGSYS || number == CANCEL;
  return hides ? CALL_HIDES_WRITES : CALL_SETS_HANDLER;
}

enum system_call_effect system_call_effect(int number, const int64_t arguments[6]) {
  switch (number) {
  case SYS_brk:
  case SYS_munmap:
    return CALL_ONLY_MAPS;
  case SYS_mmap:
    return arguments[3] & MAP_FIXED ? CALL_MAPS : CALL_ONLY_MAPS;
  case SYS_mremap:
  case SYS_mprotect:
  case SYS_shmat:
    return CALL_MAPS;
  case SYS_io_setup:
  case SYS_io_submit:
  case IO_URING_SETUP:
  case IO_URING_ENTER:
    return CALL_HIDES_WRITES;
  case SYS_rt_sigaction:
    return arguments[1] ? effect_of_handler(arguments[0]) : CALL_IS_PLAIN;
  default:
    return CALL_IS_PLAIN;
  }
}

#else

enum system_call_effect system_call_effect(int number, const int64_t arguments[6]) {
  (void)number, (void)arguments;
  return CALL_IS_PLAIN;
}

int system_call_gathers(int number, const int64_t arguments[6], struct range parts[MOST_PINS]) {
  (void)number, (void)arguments, (void)parts;
  return 0;
}

bool system_call_may_escape(int number, const int64_t arguments[6]) {
  (void)number, (void)arguments;
  return true;
}

enum system_call system_call_examine(int number, const int64_t arguments[6],
                                     struct range pins[MOST_PINS]) {
  (void)number, (void)arguments, (void)pins;
  return CALL_IS_OPAQUE;
}

#endif
