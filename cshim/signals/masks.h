/* Keeps the signals of faults open in threads that have blocked them. The kernel would otherwise
 * end the process at a fault, without a word. The program still sees the masks that it set.
 *
 * libc saves and restores masks behind our back, as in siglongjmp(). So while a thread has such
 * hidden signals, an unused one is really blocked in their place, and they count only while that
 * one is.
 *
 * A `view` is a mask as the program should see it. Each thread reads and writes only its own.
 */
#ifndef MPIDBG_SIGNALS_MASKS_H
#define MPIDBG_SIGNALS_MASKS_H

#include "signals/sigset.h"

/* From now on, in all threads; and at once in the calling one. */
void masks_keep_open(uint64_t signals);

/* The same for all intercepted signals, in the calling thread alone. */
void masks_keep_intercepted_open(void);

/* What the program's sigprocmask() or pthread_sigmask() does. `next` is libc's. */
int masks_change(__typeof__(&sigprocmask) next, int how, const sigset_t *wanted, sigset_t *old);

/* For a thread whose mask was set past us. */
void masks_adopt_thread(void);

uint64_t masks_view(uint64_t real);

/* Blocks what a handler is to have blocked, in a thread that had `real`. The caller puts
 * `self.hidden_signals` back afterwards. */
void masks_enter_handler(uint64_t real, uint64_t view);

/* Around starting a program, which inherits the real mask. Safe after vfork(). */
uint64_t masks_reveal(void);
void masks_conceal(uint64_t revealed);

#endif
