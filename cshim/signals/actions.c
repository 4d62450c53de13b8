#include "signals/actions.h"

#include "base/next_symbol.h"
#include "base/process.h"
#include "base/state_file.h"
#include "signals/deferral.h"

static struct sigaction programs[LAST_SIGNAL + 1];
static signal_handler *dispatcher;
static uint64_t intercepted, observed, with_fatal_handler;
static bool relays_all, has_small_stack;

FIND_NEXT(sigaction)

uint64_t actions_intercepted(void) { return intercepted; }

uint64_t actions_observed(void) { return observed; }

const struct sigaction *actions_get(int number) { return &programs[number]; }

bool actions_handler_is_fatal(int number) { return with_fatal_handler & SIGNAL_BIT(number); }

uintptr_t actions_restorer(void) {
  static struct sigaction ours;
  if (!ours.sa_restorer)
    NEXT(sigaction)(SIGSEGV, NULL, &ours);
  return (uintptr_t)ours.sa_restorer;
}

static bool is_dispatcher(const struct sigaction *action) {
  return dispatcher && action->sa_sigaction == dispatcher;
}

bool actions_reach_dispatcher(int number) {
  struct sigaction real = {0};
  NEXT(sigaction)(number, NULL, &real);
  return is_dispatcher(&real) || intercepted & SIGNAL_BIT(number);
}

static bool has_fatal_handler(const struct sigaction *action) {
  static const char *const libraries[] = {"/libopen-pal.",  "/libucs.",  "/libpsm",
                                          "/libinfinipath", "/libasan.", "/libclang_rt.asan"};
  Dl_info found;
  if (!action_has_handler(action) || !dladdr(action->sa_handler, &found))
    return false;
  for (size_t i = 0; i < COUNT_OF(libraries); i++)
    if (strstr(found.dli_fname, libraries[i]))
      return true;
  return false;
}

static bool needs_relay(int number, const struct sigaction *action) {
  if (!action_has_handler(action))
    return action->sa_handler == SIG_DFL && observed & SIGNAL_BIT(number);
  /* The kernel would run it on our signal stack, or with its faults blocked. */
  bool is_affected =
      action->sa_flags & SA_ONSTACK || sigset_bits(&action->sa_mask) & UNBLOCKABLE_SIGNALS;
  return relays_all || FAULT_SIGNALS & SIGNAL_BIT(number) || (is_affected && number != SIGSYS);
}

static int relay_flags(int number, const struct sigaction *action) {
  if (!action_has_handler(action))
    return action->sa_flags | SA_ONSTACK | SA_RESTART;
  /* The thread's own stack may have overflowed, or be protected. */
  bool needs_ours =
      relays_all || has_fatal_handler(action) || (number == SIGSEGV && !has_small_stack);
  return action->sa_flags | (needs_ours ? SA_ONSTACK : 0);
}

static int install_dispatcher(int number, int flags, struct sigaction *old) {
  struct sigaction ours = {.sa_sigaction = dispatcher, .sa_flags = flags | SA_SIGINFO};
  sigset_assign(&ours.sa_mask, DEFERRAL_MARK);
  ours.sa_flags &= ~(int)(SA_RESETHAND | SA_NODEFER);
  return NEXT(sigaction)(number, &ours, old);
}

static bool is_managed(int number) {
  return number >= 1 && number <= LAST_SIGNAL &&
         (relays_all || observed || intercepted & SIGNAL_BIT(number));
}

static int exchange(int number, const struct sigaction *wanted, struct sigaction *old) {
  if (!is_managed(number))
    return NEXT(sigaction)(number, wanted, old);
  uint64_t bit = SIGNAL_BIT(number);
  struct sigaction before = programs[number];
  struct sigaction after = wanted ? *wanted : before;
  bool changes = wanted && !process_is_vfork_child();
  bool is_relayed = changes && needs_relay(number, &after);
  if (is_relayed || (changes && intercepted & bit)) {
    programs[number] = after;
    if (after.sa_handler != before.sa_handler)
      with_fatal_handler &= ~bit;
  }
  if (!(intercepted & bit)) {
    struct sigaction real;
    if ((is_relayed ? install_dispatcher(number, relay_flags(number, &after), &real)
                    : NEXT(sigaction)(number, wanted, &real)) != 0)
      return -1;
    if (!is_dispatcher(&real))
      before = real;
  } else if (changes && number == SIGURG) {
    /* Our other signals are faults, which never interrupt a system call. */
    int restarts = action_has_handler(&after) ? after.sa_flags & SA_RESTART : SA_RESTART;
    install_dispatcher(number, restarts | SA_ONSTACK, NULL);
  }
  if (old)
    *old = before;
  return 0;
}

static void publish(int number) {
  struct sigaction action;
  if (!recording || process_is_vfork_child() || number > MPIDBG_SIGNALS ||
      exchange(number, NULL, &action) != 0)
    return;
  uint64_t handler = (uintptr_t)action.sa_handler;
  if (!action_has_handler(&action))
    handler = actions_reach_dispatcher(number) ? MPIDBG_HANDLER_OURS : 0;
  header->signal_handlers[number - 1] = handler;
}

void actions_publish_all(void) {
  for (int number = 1; number <= MPIDBG_SIGNALS; number++)
    publish(number);
}

/* As libc and the kernel would keep it, and give it back. */
static struct sigaction as_kept(struct sigaction action) {
  sigdelset(&action.sa_mask, SIGKILL);
  sigdelset(&action.sa_mask, SIGSTOP);
#if defined(__x86_64__)
  enum { HAS_RESTORER = 0x04000000 };
  action.sa_flags |= HAS_RESTORER;
  action.sa_restorer = (void (*)(void))actions_restorer();
#endif
  return action;
}

int actions_change(int number, const struct sigaction *wanted, struct sigaction *old) {
  struct sigaction kept;
  if (wanted && is_managed(number)) {
    kept = as_kept(*wanted);
    wanted = &kept;
  }
  int result = exchange(number, wanted, old);
  if (result == 0 && wanted)
    publish(number);
  return result;
}

void actions_intercept(uint64_t signals, signal_handler *handler) {
  dispatcher = handler;
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    if (!(signals & ~intercepted & SIGNAL_BIT(number)))
      continue;
    exchange(number, NULL, &programs[number]);
    intercepted |= SIGNAL_BIT(number);
    install_dispatcher(number, SA_RESTART | SA_ONSTACK, NULL);
  }
}

void actions_observe(uint64_t signals, signal_handler *handler) {
  dispatcher = handler;
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    uint64_t bit = SIGNAL_BIT(number);
    struct sigaction present;
    if (!(signals & bit) || exchange(number, NULL, &present) != 0)
      continue;
    bool is_fatal = has_fatal_handler(&present);
    /* Any other handler that went past us may pass signals on to us, which would never end. */
    if (observed & bit && !is_fatal)
      continue;
    observed |= bit;
    exchange(number, &present, NULL);
    if (is_fatal)
      with_fatal_handler |= bit;
  }
}

void actions_relay_all(void) {
  relays_all = true;
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    struct sigaction present;
    /* A relay that is there already is made again, since it now needs our stack. */
    if (!(intercepted & SIGNAL_BIT(number)) && exchange(number, NULL, &present) == 0 &&
        action_has_handler(&present))
      actions_change(number, &present, NULL);
  }
}

bool actions_are_all_relayed(void) {
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    struct sigaction real;
    if (NEXT(sigaction)(number, NULL, &real) == 0 && action_has_handler(&real) &&
        !actions_reach_dispatcher(number))
      return false;
  }
  return true;
}

void actions_give_up(int number) {
  NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

void actions_avoid_small_stack(void) {
  if (has_small_stack || process_is_vfork_child())
    return;
  has_small_stack = true;
  if (!(intercepted & SIGNAL_BIT(SIGSEGV)) && actions_reach_dispatcher(SIGSEGV))
    install_dispatcher(SIGSEGV, relay_flags(SIGSEGV, &programs[SIGSEGV]), NULL);
}
