#include "signals/delivery.h"

#include "signals/actions.h"
#include "signals/deferral.h"
#include "signals/masks.h"

#include <errno.h>

void delivery_finish(const struct signal_frame *frame, const struct delivery *delivery) {
  clients_resume(&delivery->clients, frame->context);
  errno = delivery->saved_errno;
}

static void finish_after_moving_back(struct signal_frame *frame, void *argument) {
  const struct delivery *delivery = argument;
  sigmask_set(delivery->real_mask | DEFERRAL_MARK);
  delivery_finish(frame, delivery);
}

static void call_handler(const struct signal_frame *frame, struct delivery *delivery) {
  const struct sigaction *action = &delivery->action;
  int number = frame->info->si_signo;
  uint64_t hidden = self.hidden_signals;
  uint64_t interrupted = context_mask(frame->context);
  uint64_t shown = masks_view(interrupted);
  context_set_mask(frame->context, shown);
  masks_enter_handler(delivery->real_mask,
                      delivery->view | sigset_bits(&action->sa_mask) |
                          (action->sa_flags & SA_NODEFER ? 0 : SIGNAL_BIT(number)));
  errno = delivery->saved_errno;
  /* The kernel too passes all three, with or without SA_SIGINFO. */
  action->sa_sigaction(number, frame->info, frame->context);
  delivery->saved_errno = errno;
  deferral_mark();
  self.hidden_signals = hidden;
  if (context_mask(frame->context) == shown)
    context_set_mask(frame->context, interrupted);
}

static void run_here(struct signal_frame *frame, void *argument) {
  struct delivery *delivery = argument;
  altstack_arrive(&delivery->stack);
  clients_notify(SIGNAL_BEFORE_HANDLER, frame->info, frame->context);
  call_handler(frame, delivery);
  clients_notify(SIGNAL_AFTER_HANDLER, frame->info, frame->context);
  if (altstack_is_pinned() && delivery->stack.top) {
    /* A client may protect the program's stacks as it resumes, or has, if the handler called MPI.
     */
    clients_suspend(NULL);
    sigmask_set(ALL_SIGNALS);
    signal_frame_move(frame, altstack_leave(&delivery->stack), finish_after_moving_back, delivery,
                      sizeof *delivery);
  }
  delivery_finish(frame, delivery);
}

bool delivery_run(struct signal_frame *frame, struct delivery *delivery) {
  int number = frame->info->si_signo;
  struct sigaction reset = delivery->action;
  reset.sa_handler = SIG_DFL;
  if (clients_find_fatal(frame->info, frame->context) || reset.sa_flags & SA_RESETHAND)
    actions_change(number, &reset, NULL);
  delivery->stack = altstack_for_handler(frame->context, reset.sa_flags & SA_ONSTACK);
  frame->end = delivery->stack.left_top;
  if (delivery->stack.top && signal_frame_fits(frame, delivery->stack.top))
    signal_frame_move(frame, delivery->stack.top, run_here, delivery, sizeof *delivery);
  if (delivery->stack.top && frame->info->si_code > 0 && number == SIGSEGV)
    return false;
  delivery->stack = (struct handler_stack){0};
  run_here(frame, delivery);
  return true;
}
