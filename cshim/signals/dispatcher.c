#include "signals/dispatcher.h"

#include "base/job.h"
#include "base/next_symbol.h"
#include "crash/crash.h"
#include "signals/alternate_stack.h"
#include "signals/frame.h"
#include "signals/masks.h"
#include "signals/wakeups.h"
#include "watch/watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* glibc keeps this signal for itself, so only we ever block it alone. That marks our own code. */
#define DEFERRING SIGNAL_BIT(32)

enum { LAST_SIGNAL = 64 };

static struct sigaction programs[LAST_SIGNAL + 1];
static uint64_t taken, standing_by;
static uint64_t final_words; /* whose handler is a library's, which prints and then dies */
static pid_t owner;
static bool relaying, has_small_stack;

FIND_NEXT(sigaction)

static void become_owner(void) { owner = getpid(); }

bool signals_belong_to_us(void) { return !owner || owner == getpid(); }

__attribute__((constructor)) static void follow_forks(void) {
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

uintptr_t signals_restorer(void) {
  static struct sigaction ours;
  if (!ours.sa_restorer)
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

static int change_action(int number, const struct sigaction *wanted, struct sigaction *old);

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
  masks_keep_open_for_watchers(SIGNAL_BIT(number));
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
    change_action(number, &present, NULL);
    final_words |= is_final ? bit : 0;
  }
  masks_keep_open(numbers & UNBLOCKABLE_SIGNALS);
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
  /* valgrind 3.19 takes a fault that is sent for one of its own, and prints a bug report. */
  if (info->si_code > 0 && job_under_valgrind())
    syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), number);
  else
    syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info);
}

static void set_context_mask(ucontext_t *context, uint64_t mask) {
  memcpy(&context->uc_sigmask, &mask, sizeof mask);
}

static void block_on_return(int number, ucontext_t *context) {
  set_context_mask(context, signals_mask_of(&context->uc_sigmask) | SIGNAL_BIT(number));
}

/* It stays pending until the interrupted code of ours puts the program's mask back. */
static void defer(int number, siginfo_t *info, ucontext_t *context) {
  bool trapping = self.watch && self.watch->selector;
  holding.came |= holding.is_on ? SIGNAL_BIT(number) : 0;
  block_on_return(number, context);
  watcher_trap_calls(false);
  send_again(number, info);
  watcher_trap_calls(trapping);
}

/* Somebody sent a signal that the thread believes to be blocked. Another thread may take it. */
static void leave_pending(int number, siginfo_t *info, ucontext_t *context) {
  block_on_return(number, context);
  if (info->si_code == SI_TKILL)
    send_again(number, info);
  else if (syscall(SYS_rt_sigqueueinfo, getpid(), number, info) != 0)
    kill(getpid(), number);
}

static void act_by_default(int number, siginfo_t *info, void *context) {
  crash_by_signal(info, context);
  NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  /* It arrives on our return. A fault might not come again by itself after all this time. */
  signals_set_mask(~UINT64_C(0));
  sigdelset(&((ucontext_t *)context)->uc_sigmask, number); /* ppoll() may have opened it */
  send_again(number, info);
}

/* A signal on its way to the program's handler. */
struct delivery {
  struct sigaction action;
  uint64_t real_mask, view; /* at its arrival */
  struct interruption interruption;
  int saved_errno;
  struct handler_stack stack;
};

static void finish(struct signal_frame *frame, void *argument) {
  const struct delivery *delivery = argument;
  watch_continue(&delivery->interruption, frame->context);
  errno = delivery->saved_errno;
}

static void finish_after_moving_back(struct signal_frame *frame, void *argument) {
  signals_set_mask(((const struct delivery *)argument)->real_mask | DEFERRING);
  finish(frame, argument);
}

static void call_handler(const struct signal_frame *frame, struct delivery *delivery) {
  const struct sigaction *action = &delivery->action;
  int number = frame->info->si_signo;
  uint64_t hidden = self.hidden_signals;
  uint64_t interrupted = signals_mask_of(&frame->context->uc_sigmask);
  uint64_t shown = masks_view(interrupted);
  set_context_mask(frame->context, shown);
  masks_enter_handler(delivery->real_mask,
                      delivery->view | signals_mask_of(&action->sa_mask) |
                          (action->sa_flags & SA_NODEFER ? 0 : SIGNAL_BIT(number)));
  errno = delivery->saved_errno;
  /* As the kernel does, with or without SA_SIGINFO. */
  action->sa_sigaction(number, frame->info, frame->context);
  delivery->saved_errno = errno;
  signals_defer();
  self.hidden_signals = hidden;
  if (signals_mask_of(&frame->context->uc_sigmask) == shown)
    set_context_mask(frame->context, interrupted);
}

static void run_handler(struct signal_frame *frame, void *argument) {
  struct delivery *delivery = argument;
  altstack_arrive(&delivery->stack);
  crash_before_handler(frame->info, frame->context);
  call_handler(frame, delivery);
  crash_after_handler(frame->info, frame->context);
  if (self.watch && delivery->stack.top) {
    /* The program's stacks are about to be protected again, and may be already. */
    watch_interrupt();
    signals_set_mask(~UINT64_C(0));
    signal_frame_move(frame, altstack_leave(&delivery->stack), finish_after_moving_back, delivery,
                      sizeof *delivery);
  }
  finish(frame, delivery);
}

/* Does not return if the handler belongs on another stack. False if there is no room for it. */
static bool deliver_to_handler(struct signal_frame *frame, struct delivery *delivery) {
  int number = frame->info->si_signo;
  struct sigaction reset = delivery->action;
  reset.sa_handler = SIG_DFL;
  if (crash_is_certain(frame->info, frame->context, final_words & SIGNAL_BIT(number)) ||
      reset.sa_flags & SA_RESETHAND)
    sigaction(number, &reset, NULL);
  delivery->stack = altstack_for_handler(frame->context, reset.sa_flags & SA_ONSTACK);
  frame->end = delivery->stack.left_top;
  if (delivery->stack.top && signal_frame_fits(frame, delivery->stack.top))
    signal_frame_move(frame, delivery->stack.top, run_handler, delivery, sizeof *delivery);
  if (delivery->stack.top && frame->info->si_code > 0 && number == SIGSEGV)
    return false;
  delivery->stack = (struct handler_stack){0};
  run_handler(frame, delivery);
  return true;
}

/* Within sigsuspend() or ppoll(), the context has the mask of afterwards. */
static void note_masks(struct delivery *delivery, int number, uint64_t interrupted) {
  uint64_t ours = DEFERRING | SIGNAL_BIT(number);
  uint64_t real = (signals_defer() & ~ours) | (interrupted & DEFERRING);
  delivery->real_mask = real;
  delivery->view = real == interrupted ? masks_view(real) : real;
}

void signals_deliver(int number, siginfo_t *info, void *context) {
  struct signal_frame frame = {info, context, 0};
  struct delivery delivery = {.action = programs[number], .saved_errno = errno};
  uint64_t bit = SIGNAL_BIT(number);
  uint64_t interrupted = signals_mask_of(&frame.context->uc_sigmask);
  bool must_wait = (interrupted & DEFERRING || holding.is_on) && !((taken | CRASH_SIGNALS) & bit);
  if (crash_absorbs(info) || must_wait) {
    if (must_wait)
      defer(number, info, context);
    errno = delivery.saved_errno;
    return;
  }
  delivery.interruption = watch_interrupt();
  note_masks(&delivery, number, interrupted);
  bool is_blocked = delivery.view & bit;
  bool is_fault = info->si_code > 0 && (taken | UNBLOCKABLE_SIGNALS) & bit;
  if (is_blocked && !is_fault)
    leave_pending(number, info, context);
  else if (!is_blocked && has_handler(&delivery.action) && deliver_to_handler(&frame, &delivery))
    return;
  else if (is_fault || (delivery.action.sa_handler == SIG_DFL && (taken | standing_by) & bit))
    act_by_default(number, info, context);
  finish(&frame, &delivery);
}

static bool concerns_us(int number) {
  return number >= 1 && number <= LAST_SIGNAL &&
         (relaying || standing_by || taken & SIGNAL_BIT(number));
}

static bool needs_relay(int number, const struct sigaction *action) {
  if (!has_handler(action))
    return action->sa_handler == SIG_DFL && standing_by & SIGNAL_BIT(number);
  /* The kernel would run it on our signal stack, or with its faults blocked. */
  bool is_affected =
      action->sa_flags & SA_ONSTACK || signals_mask_of(&action->sa_mask) & UNBLOCKABLE_SIGNALS;
  return relaying || FAULT_SIGNALS & SIGNAL_BIT(number) || (is_affected && number != SIGSYS);
}

static int relay_flags(int number, const struct sigaction *action) {
  if (!has_handler(action))
    return action->sa_flags | SA_ONSTACK | SA_RESTART;
  /* The thread's own stack may have overflowed, or be protected. */
  bool needs_ours = relaying || has_final_words(action) || (number == SIGSEGV && !has_small_stack);
  return action->sa_flags | (needs_ours ? SA_ONSTACK : 0);
}

void signals_spare_programs_stack(void) {
  if (has_small_stack || !signals_belong_to_us())
    return;
  has_small_stack = true;
  if (!(taken & SIGNAL_BIT(SIGSEGV)) && signals_reach_us(SIGSEGV))
    install(SIGSEGV, signals_deliver, relay_flags(SIGSEGV, &programs[SIGSEGV]), NULL);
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
    if ((is_relayed ? install(number, signals_deliver, relay_flags(number, &after), &real)
                    : NEXT(sigaction)(number, wanted, &real)) != 0)
      return -1;
    if (real.sa_sigaction != signals_deliver)
      before = real;
  }
  if (old)
    *old = before;
  return 0;
}

/* As libc and the kernel would keep it, and give it back. */
static struct sigaction as_kept(struct sigaction action) {
  sigdelset(&action.sa_mask, SIGKILL);
  sigdelset(&action.sa_mask, SIGSTOP);
#if defined(__x86_64__)
  enum { HAS_RESTORER = 0x04000000 };
  action.sa_flags |= HAS_RESTORER;
  action.sa_restorer = (void (*)(void))signals_restorer();
#endif
  return action;
}

EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *old) {
  struct sigaction kept;
  if (wanted && concerns_us(number)) {
    kept = as_kept(*wanted);
    wanted = &kept;
  }
  int result = change_action(number, wanted, old);
  if (result == 0 && wanted)
    wakeups_note_handler(number);
  return result;
}
