#include "signals/dispatcher.h"

#include "base/process.h"
#include "signals/actions.h"
#include "signals/deferral.h"
#include "signals/delivery.h"
#include "signals/masks.h"
#include "signals/syscall_trap.h"

#include <errno.h>

static void send_again(const siginfo_t *info) {
  /* valgrind 3.19 takes a fault that is sent for one of its own, and prints a bug report. */
  if (info->si_code > 0 && process_is_under_valgrind())
    syscall(SYS_tgkill, getpid(), process_thread_id(), info->si_signo);
  else
    syscall(SYS_rt_tgsigqueueinfo, getpid(), process_thread_id(), info->si_signo, info);
}

static void block_on_return(int number, ucontext_t *context) {
  context_set_mask(context, context_mask(context) | SIGNAL_BIT(number));
}

/* It stays pending until the interrupted code of ours puts the program's mask back. */
static void defer(const siginfo_t *info, ucontext_t *context) {
  block_on_return(info->si_signo, context);
  bool was_trapping = syscall_trap_set(false);
  send_again(info);
  syscall_trap_set(was_trapping);
}

/* Somebody sent a signal that the thread believes to be blocked. Another thread may take it. */
static void leave_pending(const siginfo_t *info, ucontext_t *context) {
  block_on_return(info->si_signo, context);
  if (info->si_code == SI_TKILL)
    send_again(info);
  else if (syscall(SYS_rt_sigqueueinfo, getpid(), info->si_signo, info) != 0)
    kill(getpid(), info->si_signo);
}

static void act_by_default(const siginfo_t *info, ucontext_t *context) {
  clients_notify(SIGNAL_BEFORE_DEFAULT_ACTION, info, context);
  actions_give_up(info->si_signo);
  /* It arrives on our return. A fault might not come again by itself after all this time. */
  sigmask_set(ALL_SIGNALS);
  sigdelset(&context->uc_sigmask, info->si_signo); /* ppoll() may have opened it */
  send_again(info);
}

/* Within sigsuspend() or ppoll(), the context has the mask of afterwards. */
static void note_masks(struct delivery *delivery, int number, uint64_t interrupted) {
  uint64_t ours = DEFERRAL_MARK | SIGNAL_BIT(number);
  uint64_t real = (deferral_mark() & ~ours) | (interrupted & DEFERRAL_MARK);
  delivery->real_mask = real;
  delivery->view = real == interrupted ? masks_view(real) : real;
}

/* Apart, so that a signal that is claimed does not pay for this large frame. */
static __attribute__((noinline)) void pass_to_program(siginfo_t *info, ucontext_t *context) {
  struct signal_frame frame = {info, context, 0};
  struct delivery delivery = {.action = *actions_get(info->si_signo), .saved_errno = errno};
  uint64_t bit = SIGNAL_BIT(info->si_signo);
  clients_suspend(&delivery.clients);
  note_masks(&delivery, info->si_signo, context_mask(context));
  bool is_blocked = delivery.view & bit;
  bool is_fault = info->si_code > 0 && (actions_intercepted() | UNBLOCKABLE_SIGNALS) & bit;
  bool is_wanted = (actions_intercepted() | actions_observed()) & bit;
  if (is_blocked && !is_fault)
    leave_pending(info, context);
  else if (!is_blocked && action_has_handler(&delivery.action) && delivery_run(&frame, &delivery))
    return;
  else if (is_fault || (delivery.action.sa_handler == SIG_DFL && is_wanted))
    act_by_default(info, context);
  delivery_finish(&frame, &delivery);
}

static void dispatch(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  bool is_done = clients_claim(info, context);
  if (!is_done && !((actions_intercepted() | CRASH_SIGNALS) & SIGNAL_BIT(number)) &&
      deferral_takes(number, context_mask(context))) {
    defer(info, context);
    is_done = true;
  }
  errno = saved_errno;
  if (!is_done)
    pass_to_program(info, context);
}

void dispatcher_intercept(enum signal_client_id id, uint64_t signals) {
  clients_subscribe(id, signals);
  actions_intercept(signals, dispatch);
}

void dispatcher_observe(enum signal_client_id id, uint64_t signals) {
  clients_subscribe(id, signals);
  actions_observe(signals, dispatch);
  masks_keep_open(signals & UNBLOCKABLE_SIGNALS);
}
