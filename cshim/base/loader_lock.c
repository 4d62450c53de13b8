#include "base/loader_lock.h"

#include <sched.h>

enum { MOST_YIELDS = 1 << 20 }; /* a signal's handler may keep a borrower for any time */

static atomic_int reservations, borrowers;
static THREAD_LOCAL volatile bool is_borrower;

void loader_reserve(void) {
  reservations++;
  /* A borrower may be waiting for the state's lock. */
  for (int yields = 0; borrowers && !is_borrower && !self.locked && yields < MOST_YIELDS; yields++)
    sched_yield();
}

void loader_unreserve(void) { reservations--; }

bool loader_borrow(void) {
  is_borrower = true;
  borrowers++;
  if (reservations)
    loader_give_back();
  return is_borrower;
}

void loader_give_back(void) {
  borrowers--;
  is_borrower = false;
}

void loader_forget_borrowers(void) { borrowers = is_borrower; }
