/* Moves the frame that the kernel made for a signal to another stack, and goes on there as if the
 * signal had been delivered there. The first stack is then free for the next signal. */
#ifndef MPIDBG_SIGNALS_FRAME_H
#define MPIDBG_SIGNALS_FRAME_H

#include "base/shim.h"

#include <signal.h>

struct signal_frame {
  siginfo_t *info;
  ucontext_t *context;
  uintptr_t end; /* only of one that is to move */
};

/* Its return is the return from the signal. */
typedef void signal_continuation(struct signal_frame *frame, void *argument);

/* Whether the memory under `top` can take the frame, and a little more. */
bool signal_frame_fits(const struct signal_frame *frame, uintptr_t top);

/* The continuation gets a copy of the argument. */
_Noreturn void signal_frame_move(const struct signal_frame *frame, uintptr_t top,
                                 signal_continuation *continuation, const void *argument,
                                 size_t bytes);

#endif
