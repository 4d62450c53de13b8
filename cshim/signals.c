#include "signals.h"

#include "crash.h"
#include "wakers.h"
#include "watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))next_definition(&next_##name, #name))

/* glibc keeps this signal for itself, so only we ever block it alone. That marks our own code. */
#define DEFERRING SIGNAL_BIT(32)

enum { LAST_SIGNAL = 64 };

static struct sigaction programs[LAST_SIGNAL + 1];
static uint64_t taken, standing_by;
static uint64_t final_words; /* whose handler is a library's, which prints and then dies */
static pid_t owner;
static bool relaying, program_has_stack;
/* The fault that the thread's handler believes to be blocked. If it were, and came again, the
 * kernel would end the process without a word. */
static _Thread_local uint64_t left_open __attribute__((tls_model("initial-exec")));
static void *next_sigaction, *next_pthread_sigmask, *next_sigprocmask;

static void *next_definition(void **slot, const char *name) {
  if (UNLIKELY(!*slot))
    *slot = dlsym(RTLD_NEXT, name);
  return *slot;
}

static void become_owner(void) { owner = getpid(); }

bool signals_belong_to_us(void) { return !owner || owner == getpid(); }

/* Early, because dlsym() is not for signal handlers or the child of vfork(). */
__attribute__((constructor)) static void resolve(void) {
  (void)NEXT(sigaction), (void)NEXT(pthread_sigmask), (void)NEXT(sigprocmask);
  become_owner();
  pthread_atfork(NULL, NULL, become_owner);
}

uint64_t signals_set_mask(uint64_t mask) {
  uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
  return old;
}

uint64_t signals_defer(void) {
  uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){DEFERRING}, &old, sizeof old);
  return old;
}

static _Thread_local volatile struct {
  bool is_on;
  uint64_t came;
} holding __attribute__((tls_model("initial-exec")));

void signals_hold(void) { holding.is_on = true; }

void signals_release(void) {
  holding.is_on = false;
  uint64_t came = holding.came;
  holding.came = 0;
  if (UNLIKELY(came))
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &came, NULL, sizeof came);
}

bool signals_block_ours(uint64_t mask) { return mask & taken; }

void signals_open_ours(void) {
  uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &taken, &old, sizeof taken);
  self.hidden_signals |= old & taken;
}

uintptr_t signals_restorer(void) {
  struct sigaction ours = {0};
  NEXT(sigaction)(SIGSEGV, NULL, &ours);
  return (uintptr_t)ours.sa_restorer;
}

static bool has_handler(const struct sigaction *action) {
  return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool has_final_words(const struct sigaction *action) {
  static const char *const libraries[] = {"/libopen-pal.",  "/libucs.",  "/libpsm",
                                          "/libinfinipath", "/libasan.", "/libclang_rt.asan"};
  Dl_info found;
  if (!has_handler(action) || !dladdr(action->sa_handler, &found))
    return false;
  for (size_t i = 0; i < COUNT_OF(libraries); i++)
    if (strstr(found.dli_fname, libraries[i]))
      return true;
  return false;
}

static int install(int number, signal_handler *handler, int flags, struct sigaction *old) {
  struct sigaction ours = {.sa_sigaction = handler, .sa_flags = flags | SA_SIGINFO};
  memcpy(&ours.sa_mask, &(uint64_t){DEFERRING}, sizeof(uint64_t));
  ours.sa_flags &= ~(int)(SA_RESETHAND | SA_NODEFER);
  return NEXT(sigaction)(number, &ours, old);
}

void signals_take(int number, signal_handler *handler) {
  if (taken & SIGNAL_BIT(number))
    return;
  sigaction(number, NULL, &programs[number]);
  taken |= SIGNAL_BIT(number);
  install(number, handler, SA_RESTART | SA_ONSTACK, NULL);
}

bool signals_reach_us(int number) {
  struct sigaction real = {0};
  NEXT(sigaction)(number, NULL, &real);
  return real.sa_sigaction == signals_deliver || taken & SIGNAL_BIT(number);
}

void signals_stand_by(uint64_t numbers) {
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    uint64_t bit = SIGNAL_BIT(number);
    struct sigaction present;
    if (!(numbers & bit) || sigaction(number, NULL, &present) != 0)
      continue;
    bool is_final = has_final_words(&present);
    /* Any other that went past us may pass signals on to us, which would then go round for ever. */
    if (standing_by & bit && !is_final)
      continue;
    standing_by |= bit;
    sigaction(number, &present, NULL);
    final_words |= is_final ? bit : 0;
  }
}

void signals_relay_all(void) {
  relaying = true;
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    struct sigaction present;
    if (!(taken & SIGNAL_BIT(number)) && NEXT(sigaction)(number, NULL, &present) == 0 &&
        has_handler(&present))
      sigaction(number, &present, NULL);
  }
}

bool signals_are_all_relayed(void) {
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    struct sigaction real;
    if (NEXT(sigaction)(number, NULL, &real) == 0 && has_handler(&real) &&
        !signals_reach_us(number))
      return false;
  }
  return true;
}

static void send_again(int number, siginfo_t *info) {
  syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info);
}

/* It stays pending until the interrupted code of ours puts the program's mask back. */
static void defer(int number, siginfo_t *info, ucontext_t *context) {
  bool trapping = self.watcher && self.watcher->selector;
  uint64_t mask = signals_mask_of(&context->uc_sigmask) | SIGNAL_BIT(number);
  memcpy(&context->uc_sigmask, &mask, sizeof mask);
  watcher_trap_calls(false);
  send_again(number, info);
  watcher_trap_calls(trapping);
}

static void act_by_default(int number, siginfo_t *info, void *context) {
  crash_by_signal(info, context);
  NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  /* It arrives on our return. A fault might not come again by itself after all this time. */
  signals_set_mask(~UINT64_C(0));
  sigdelset(&((ucontext_t *)context)->uc_sigmask, number); /* ppoll() may have opened it */
  send_again(number, info);
}

void signals_deliver(int number, siginfo_t *info, void *context) {
  struct sigaction action = programs[number];
  uint64_t interrupted_mask = signals_mask_of(&((ucontext_t *)context)->uc_sigmask);
  int saved_errno = errno;
  if (crash_absorbs(info)) {
    errno = saved_errno;
    return;
  }
  bool is_blocked = left_open & SIGNAL_BIT(number) && crash_is_within_handler(context);
  bool must_wait = (interrupted_mask & DEFERRING || holding.is_on) &&
                   !((taken | CRASH_SIGNALS) & SIGNAL_BIT(number));
  if (is_blocked && info->si_code > 0) {
    action.sa_handler = SIG_DFL;
  } else if (is_blocked || must_wait) {
    holding.came |= holding.is_on ? SIGNAL_BIT(number) : 0;
    defer(number, info, context);
    errno = saved_errno;
    return;
  }
  struct interruption interruption = watch_interrupt();
  if (has_handler(&action)) {
    uint64_t hidden = self.hidden_signals;
    if (crash_before_handler(info, context, final_words & SIGNAL_BIT(number)) ||
        action.sa_flags & SA_RESETHAND)
      sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    uint64_t mask = interrupted_mask | signals_mask_of(&action.sa_mask) |
                    (action.sa_flags & SA_NODEFER ? 0 : SIGNAL_BIT(number));
    uint64_t open_before = left_open;
    if (info->si_code > 0 && !relaying && crash_is_within_handler(NULL)) {
      left_open = mask & ~taken & MEMORY_AND_CPU_SIGNALS & SIGNAL_BIT(number);
      mask &= ~left_open;
    }
    signals_set_mask(mask);
    errno = saved_errno;
    action.sa_sigaction(number, info, context); /* as the kernel does, with or without SA_SIGINFO */
    saved_errno = errno;
    signals_defer();
    self.hidden_signals = hidden;
    left_open = open_before;
    crash_after_handler(info, context);
  } else if ((taken | standing_by) & SIGNAL_BIT(number) &&
             (action.sa_handler == SIG_DFL || (info->si_code > 0 && taken & SIGNAL_BIT(number)))) {
    act_by_default(number, info, context);
  }
  watch_continue(&interruption, context);
  errno = saved_errno;
}

static bool concerns_us(int number) {
  return number >= 1 && number <= LAST_SIGNAL &&
         (relaying || (taken | standing_by) & SIGNAL_BIT(number));
}

static bool needs_relay(int number, const struct sigaction *action) {
  if (has_handler(action))
    return relaying || standing_by & FAULT_SIGNALS & SIGNAL_BIT(number);
  return action->sa_handler == SIG_DFL && standing_by & SIGNAL_BIT(number);
}

static int relay_flags(const struct sigaction *action) {
  bool may_not_fit =
      program_has_stack && !relaying && has_handler(action) && !has_final_words(action);
  return action->sa_flags | (may_not_fit ? 0 : SA_ONSTACK);
}

void signals_spare_programs_stack(void) {
  if (program_has_stack || !signals_belong_to_us())
    return;
  program_has_stack = true;
  for (int number = 1; number <= LAST_SIGNAL; number++)
    if (standing_by & ~taken & SIGNAL_BIT(number) && signals_reach_us(number))
      install(number, signals_deliver, relay_flags(&programs[number]), NULL);
}

static int change_action(int number, const struct sigaction *wanted, struct sigaction *old) {
  if (!concerns_us(number))
    return NEXT(sigaction)(number, wanted, old);
  struct sigaction before = programs[number];
  struct sigaction after = wanted ? *wanted : before;
  bool changes = wanted && signals_belong_to_us();
  bool is_relayed = changes && needs_relay(number, &after);
  if (is_relayed || (changes && taken & SIGNAL_BIT(number))) {
    programs[number] = after;
    final_words &= after.sa_handler == before.sa_handler ? ~UINT64_C(0) : ~SIGNAL_BIT(number);
  }
  if (!(taken & SIGNAL_BIT(number))) {
    struct sigaction real;
    if ((is_relayed ? install(number, signals_deliver, relay_flags(&after), &real)
                    : NEXT(sigaction)(number, wanted, &real)) != 0)
      return -1;
    if (real.sa_sigaction != signals_deliver)
      before = real;
  }
  if (old)
    *old = before;
  return 0;
}

EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *old) {
  int result = change_action(number, wanted, old);
  if (result == 0 && wanted)
    wakers_note_handler(number);
  return result;
}

/* Threads that block everything mean signals from outside, not their own faults. */
static int change_mask(__typeof__(&sigprocmask) next, int how, const sigset_t *wanted,
                       sigset_t *old) {
  if (UNLIKELY(left_open)) {
    if (crash_is_within_handler(NULL)) /* it has not jumped out, and must see the mask it expects */
      syscall(SYS_rt_sigprocmask, SIG_BLOCK, &left_open, NULL, sizeof left_open);
    left_open = 0;
  }
  uint64_t hidden = self.hidden_signals;
  uint64_t ours = self.watcher ? taken : 0;
  if (wanted && (signals_mask_of(wanted) & MEMORY_AND_CPU_SIGNALS) == MEMORY_AND_CPU_SIGNALS &&
      signals_belong_to_us())
    ours |= standing_by & MEMORY_AND_CPU_SIGNALS;
  if (!ours && !hidden)
    return next(how, wanted, old);
  sigset_t without_ours;
  if (wanted) {
    uint64_t mask = signals_mask_of(wanted);
    self.hidden_signals =
        how == SIG_UNBLOCK ? hidden & ~mask : (mask & ours) | (how == SIG_BLOCK ? hidden : 0);
    mask &= how == SIG_UNBLOCK ? ~UINT64_C(0) : ~ours;
    without_ours = *wanted;
    memcpy(&without_ours, &mask, sizeof mask);
  }
  int result = next(how, wanted ? &without_ours : NULL, old);
  if (result == 0 && old) {
    hidden |= signals_mask_of(old);
    memcpy(old, &hidden, sizeof hidden);
  }
  return result;
}

EXPORT int sigprocmask(int how, const sigset_t *wanted, sigset_t *old) {
  return change_mask(NEXT(sigprocmask), how, wanted, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *wanted, sigset_t *old) {
  return change_mask(NEXT(pthread_sigmask), how, wanted, old);
}
