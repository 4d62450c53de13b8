/* Keeps a sampled malloc() from waiting for the lock that dl_iterate_phdr() holds.
 *
 * Its caller may hold any lock, and another thread's callback may be waiting for that very one, as
 * a callback in Python does for the GIL. Nor may the lock be held at a fork(), since glibc leaves
 * it locked in the child. So the program reserves it first, and then it cannot be borrowed.
 */
#ifndef MPIDBG_BASE_LOADER_LOCK_H
#define MPIDBG_BASE_LOADER_LOCK_H

#include "base/shim.h"

/* Waits for the other threads that have borrowed it, but not for ever. */
void loader_reserve(void);
void loader_unreserve(void);

/* Never waits. If it returns true, the caller may call dl_iterate_phdr() until it gives it back. */
bool loader_borrow(void);
void loader_give_back(void);

/* In the child of a fork(), where the other threads are gone. */
void loader_forget_borrowers(void);

#endif
