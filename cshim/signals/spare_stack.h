/* Makes room for work that needs several KiB of stack, in a function that the program may call on
 * a coroutine's stack or its own signal stack. Such work moves to the thread's idle signal stack.
 *
 * It stays on the thread's own stack where it can. The move has to block signals, and a garbage
 * collector that stops threads with one would wait for a thread that waits for a lock. */
#ifndef MPIDBG_SIGNALS_SPARE_STACK_H
#define MPIDBG_SIGNALS_SPARE_STACK_H

#include "base/shim.h"

void call_with_room(void (*function)(void *), void *argument);

#endif
