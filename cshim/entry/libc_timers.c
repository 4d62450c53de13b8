/* libc runs a timer's function in a thread that it makes past our pthread_create(), with all
 * signals blocked. This readies such a thread for a crash.
 *
 * Each timer function gets an entry point of its own for good, since a thread may start after its
 * timer has been deleted.
 */
#include "base/job.h"
#include "base/state_file.h"
#include "signals/alternate_stack.h"

#include <dlfcn.h>
#include <errno.h>
#include <time.h>

#pragma weak dlvsym

typedef void timer_function(union sigval value);

#define EIGHT(each, n)                                                                             \
  each(n, 0) each(n, 1) each(n, 2) each(n, 3) each(n, 4) each(n, 5) each(n, 6) each(n, 7)
#define ALL(each) EIGHT(each, 0) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3)

enum { MOST_FUNCTIONS = 4 * 8 };

static timer_function *_Atomic functions[MOST_FUNCTIONS];

static __attribute__((noinline)) void run(unsigned index, union sigval value) {
  if (!altstack_is_adopted()) /* musl keeps one thread for all of a timer's calls */
    altstack_adopt(altstack_create());
  functions[index](value);
}

#define DEFINE_ENTRY(row, column)                                                                  \
  static void entry_##row##column(union sigval value) { run(8 * (row) + (column), value); }
#define NAME_ENTRY(row, column) entry_##row##column,

ALL(DEFINE_ENTRY)

/* The function itself, once all entry points are taken. */
static timer_function *entry_for(timer_function *function) {
  static timer_function *const entries[MOST_FUNCTIONS] = {ALL(NAME_ENTRY)};
  for (unsigned i = 0; i < MOST_FUNCTIONS; i++) {
    timer_function *known = NULL;
    if (atomic_compare_exchange_strong(&functions[i], &known, function) || known == function)
      return entries[i];
  }
  if (recording)
    note_gap(MPIDBG_GAP_TIMERS);
  return function;
}

/* Before glibc 2.36, dlsym() may give the oldest version, which has another kind of timer_t. */
static void *find_in(void *scope) {
  void *found = dlvsym ? dlvsym(scope, "timer_create", "GLIBC_2.3.3") : NULL;
  return found ? found : dlsym(scope, "timer_create");
}

/* NEXT() would not do. Before glibc 2.34 it is in librt, which a plug-in may load later, and for
 * itself alone. */
static void *find_timer_create(void) {
  void *found = find_in(RTLD_NEXT);
  void *library = found ? NULL : dlopen("librt.so.1", RTLD_LAZY);
  found = library ? find_in(library) : found;
  dlerror();
  return found;
}

EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
  static __typeof__(&timer_create) next;
  if (!next && !(next = find_timer_create())) {
    errno = ENOSYS;
    return -1;
  }
  if (!event || event->sigev_notify != SIGEV_THREAD || !job_is_on())
    return next(clock, event, timer);
  struct sigevent ours = *event;
  ours.sigev_notify_function = entry_for(event->sigev_notify_function);
  return next(clock, &ours, timer);
}
