#include "signals/masks.h"

#include "base/next_symbol.h"
#include "signals/dispatcher.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux never sends it. */
#define STAND_IN SIGNAL_BIT(SIGSTKFLT)
/* libc lets no program block these two. */
#define LIBCS (SIGNAL_BIT(32) | SIGNAL_BIT(33))

static uint64_t for_all, for_watchers;
FIND_NEXT(pthread_sigmask)
FIND_NEXT(sigprocmask)

static uint64_t change(int how, uint64_t mask) {
  uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
  return old;
}

static uint64_t present_mask(void) { return change(SIG_BLOCK, 0); }

static uint64_t watch_threads_own(void) { return self.watch ? for_watchers : 0; }

static uint64_t kept_open(void) { return for_all | watch_threads_own(); }

uint64_t masks_view(uint64_t real) {
  bool is_literal = (real & MEMORY_AND_CPU_SIGNALS) == MEMORY_AND_CPU_SIGNALS;
  if (!(real & STAND_IN) || !self.hidden_signals || is_literal)
    return real;
  return (real & ~STAND_IN) | self.hidden_signals;
}

static void set_view(uint64_t view, uint64_t to_hide) {
  uint64_t hidden = view & (to_hide | STAND_IN);
  if (hidden) /* otherwise a saved mask may bring the earlier ones back */
    self.hidden_signals = hidden;
  signals_set_mask(hidden ? (view & ~hidden) | STAND_IN : view);
}

void masks_adopt_thread(void) {
  uint64_t real = kept_open() ? present_mask() : 0;
  if (real & kept_open())
    set_view(masks_view(real), kept_open());
}

void masks_keep_open(uint64_t signals) {
  for_all |= signals;
  masks_adopt_thread();
}

void masks_keep_open_for_watchers(uint64_t signals) { for_watchers |= signals; }

void masks_enter_handler(uint64_t real, uint64_t view) {
  /* With the stand-in blocked already, nothing would show that the handler has jumped out. */
  uint64_t to_hide = real & STAND_IN ? self.hidden_signals : kept_open();
  set_view(view, signals_belong_to_us() ? to_hide & ~real : 0);
}

uint64_t masks_reveal(void) {
  uint64_t real = self.hidden_signals ? present_mask() : 0;
  if (masks_view(real) == real)
    return 0;
  signals_set_mask(masks_view(real));
  return real;
}

void masks_conceal(uint64_t revealed) {
  int saved_errno = errno;
  if (revealed)
    signals_set_mask(revealed);
  errno = saved_errno;
}

/* It may start a program in a way that we do not see. */
static void reveal_in_child(void) {
  if (!self.watch) {
    masks_reveal();
    self.hidden_signals = 0;
  }
}

__attribute__((constructor)) static void follow_forks(void) {
  pthread_atfork(NULL, NULL, reveal_in_child);
}

static int change_view(__typeof__(&sigprocmask) next, int how, const sigset_t *wanted,
                       sigset_t *old) {
  uint64_t given = wanted ? signals_mask_of(wanted) & ~LIBCS : 0;
  bool is_valid = !wanted || how == SIG_BLOCK || how == SIG_UNBLOCK || how == SIG_SETMASK;
  if (!is_valid || !(self.hidden_signals || given & kept_open()))
    return next(how, wanted, old);
  uint64_t real = present_mask();
  uint64_t before = masks_view(real);
  if (old)
    memcpy(old, &before, sizeof before);
  if (!wanted)
    return 0;
  uint64_t after = how == SIG_UNBLOCK ? before & ~given : given | (how == SIG_BLOCK ? before : 0);
  if (signals_belong_to_us())
    set_view(after,
             (for_all & ~real) | watch_threads_own()); /* one that is blocked may be pending */
  else
    signals_set_mask(after);
  return 0;
}

EXPORT int sigprocmask(int how, const sigset_t *wanted, sigset_t *old) {
  return change_view(NEXT(sigprocmask), how, wanted, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *wanted, sigset_t *old) {
  return change_view(NEXT(pthread_sigmask), how, wanted, old);
}
