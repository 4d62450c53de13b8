#include "numbers/arming.h"

#include "base/options.h"
#include "base/process.h"
#include "numbers/allowance.h"
#include "numbers/state.h"

#include <pthread.h>

enum { MOST_TIMERS = 1024 }; /* a thread that ends while it is paused leaves its own behind */

static struct allowance allowance = {.burst = 300000000, .divisor = 4};
static unsigned wanted;
static bool is_unlimited;
static _Atomic unsigned missed, timers;
static THREAD_LOCAL unsigned paused;
static THREAD_LOCAL int timer; /* the kernel's id, plus one */

unsigned arming_wanted(void) { return wanted; }

static void disarm(void) { fpu_set_traps(fpu_traps() & (~wanted | fpu_programs_traps())); }

/* A child may block signals past us. */
static void leave_child_alone(void) {
  disarm();
  wanted = 0;
}

void arming_start(void) {
  wanted = seeks & MPIDBG_SEEKS_NANS ? INVALID | DIVISION | OVERFLOWED : INVALID;
  fpu_set_traps(fpu_traps() | wanted);
  is_unlimited = option_is_set(OPTION_ALL_TRAPS);
  pthread_atfork(NULL, NULL, leave_child_alone);
  trapping->can_trap = true;
}

static void stop_timer(void) {
  if (timer) {
    syscall(SYS_timer_delete, timer - 1);
    timers--;
  }
  timer = 0;
}

void arming_renew(void) {
  unsigned traps = fpu_traps();
  if (UNLIKELY(header->control.debugger)) { /* gdb would take our steps for its own */
    trapping->lapses |= wanted != 0;
    missed |= wanted;
    disarm();
  } else if (UNLIKELY(wanted & ~traps) && allowance_left(&allowance) > 0) {
    trapping->lapses += wanted & ~traps & ~paused ? 1 : 0;
    missed |= wanted & ~traps;
    paused = 0;
    fpu_set_traps(traps | wanted);
  }
}

bool arming_has_missed(unsigned exceptions) {
  return trapping->can_trap ? missed & exceptions : fpu_flags() & exceptions;
}

#if defined(__x86_64__)

void arming_spend(int64_t began) {
  __atomic_fetch_add(&trapping->nanoseconds, allowance_spend(&allowance, began), __ATOMIC_RELAXED);
  if (is_unlimited)
    allowance.paid_until = 0;
}

bool arming_is_exhausted(bool is_frequent) {
  return !wanted || allowance_left(&allowance) < (is_frequent ? allowance.burst / 2 : 0);
}

/* It counts the thread's own CPU time, so it wakes no thread that sleeps in a system call. */
static void start_timer(void) {
  enum { PERIOD = 20000000 };
  struct sigevent event = {.sigev_value.sival_ptr = &allowance,
                           .sigev_signo = SIGFPE,
                           .sigev_notify = SIGEV_THREAD_ID,
                           ._sigev_un._tid = process_thread_id()};
  int id = 0;
  if (timer || timers >= MOST_TIMERS ||
      syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &id) != 0)
    return;
  timer = id + 1;
  timers++;
  syscall(SYS_timer_settime, id, 0, &(struct itimerspec){{0, PERIOD}, {0, PERIOD}}, NULL);
}

void arming_pause(ucontext_t *context, unsigned exceptions) {
  *context_mxcsr(context) |= exceptions << MASK_SHIFT;
  missed |= exceptions;
  if (!wanted || (header && header->control.debugger)) /* gdb would stop at the timer's signal */
    return;
  paused |= exceptions;
  __atomic_fetch_add(&trapping->pauses, 1, __ATOMIC_RELAXED);
  start_timer();
}

bool arming_claim_timer(const siginfo_t *info, ucontext_t *context, bool is_busy) {
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &allowance)
    return false;
  bool is_debugged = header && header->control.debugger;
  if (is_busy || (paused && !is_debugged && allowance_left(&allowance) < 0))
    return true;
  if (!is_debugged)
    *context_mxcsr(context) &= ~(paused << MASK_SHIFT);
  paused = 0;
  stop_timer();
  return true;
}

#endif
