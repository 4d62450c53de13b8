/* Runs a handler of the program's as the kernel would have: on the stack and with the mask that its
 * action asks for. Everything here belongs to the one thread that has got the signal. */
#ifndef MPIDBG_SIGNALS_DELIVERY_H
#define MPIDBG_SIGNALS_DELIVERY_H

#include "signals/alternate_stack.h"
#include "signals/clients.h"
#include "signals/frame.h"

/* A signal that is the program's. This moves from stack to stack with the signal's frame. */
struct delivery {
  struct sigaction action;
  uint64_t real_mask, view; /* at its arrival; see masks.h */
  int saved_errno;
  struct handler_stack stack;
  struct suspended_clients clients;
};

/* Runs the handler, and finishes. Does not return if the handler belongs on another stack. False
 * if that stack has overflowed, where the kernel would end the process. */
bool delivery_run(struct signal_frame *frame, struct delivery *delivery);

/* The last step before the return from the signal. */
void delivery_finish(const struct signal_frame *frame, const struct delivery *delivery);

#endif
