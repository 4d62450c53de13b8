#include "signals/masks.h"

#include "base/process.h"
#include "signals/actions.h"

#include <errno.h>
#include <pthread.h>

/* Linux never sends it. */
#define STAND_IN SIGNAL_BIT(SIGSTKFLT)
/* libc lets no program block these two. */
#define RESERVED_BY_LIBC (SIGNAL_BIT(32) | SIGNAL_BIT(33))

static uint64_t for_all;
static THREAD_LOCAL bool keeps_intercepted_open;

static uint64_t present_mask(void) { return sigmask_change(SIG_BLOCK, 0); }

static uint64_t for_this_thread(void) { return keeps_intercepted_open ? actions_intercepted() : 0; }

static uint64_t kept_open(void) { return for_all | for_this_thread(); }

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
  sigmask_set(hidden ? (view & ~hidden) | STAND_IN : view);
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

void masks_keep_intercepted_open(void) {
  keeps_intercepted_open = true;
  masks_adopt_thread();
}

void masks_enter_handler(uint64_t real, uint64_t view) {
  /* With the stand-in blocked already, nothing would show that the handler has jumped out. */
  uint64_t to_hide = real & STAND_IN ? self.hidden_signals : kept_open();
  set_view(view, process_is_vfork_child() ? 0 : to_hide & ~real);
}

uint64_t masks_reveal(void) {
  uint64_t real = self.hidden_signals ? present_mask() : 0;
  if (masks_view(real) == real)
    return 0;
  sigmask_set(masks_view(real));
  return real;
}

void masks_conceal(uint64_t revealed) {
  int saved_errno = errno;
  if (revealed)
    sigmask_set(revealed);
  errno = saved_errno;
}

/* It may start a program in a way that we do not see. */
static void reveal_in_child(void) {
  if (!keeps_intercepted_open) {
    masks_reveal();
    self.hidden_signals = 0;
  }
}

__attribute__((constructor)) static void follow_forks(void) {
  pthread_atfork(NULL, NULL, reveal_in_child);
}

int masks_change(__typeof__(&sigprocmask) next, int how, const sigset_t *wanted, sigset_t *old) {
  uint64_t given = wanted ? sigset_bits(wanted) & ~RESERVED_BY_LIBC : 0;
  bool is_valid = !wanted || how == SIG_BLOCK || how == SIG_UNBLOCK || how == SIG_SETMASK;
  if (!is_valid || !(self.hidden_signals || given & kept_open()))
    return next(how, wanted, old);
  uint64_t real = present_mask();
  uint64_t before = masks_view(real);
  if (old)
    sigset_assign(old, before);
  if (!wanted)
    return 0;
  uint64_t after = how == SIG_UNBLOCK ? before & ~given : given | (how == SIG_BLOCK ? before : 0);
  if (!process_is_vfork_child())
    set_view(after, (for_all & ~real) | for_this_thread()); /* one that is blocked may be pending */
  else
    sigmask_set(after);
  return 0;
}
