/* One MPI call on its way through a wrapper:
 *
 *   call_enter(), describe_...(), call_forward(), the real call, request_post()..., call_leave()
 *
 * The lock is held from call_enter() to call_forward(). Unless the call is a poll, that is one
 * change. The call's record in the thread's history has an odd `sequence` for that time. Afterwards
 * only its state, its repeats and its request's number change.
 */
#ifndef MPIDBG_MPI_CALL_H
#define MPIDBG_MPI_CALL_H

#include "base/lock.h"
#include "base/state_file.h"

enum call_trait {
  CALL_POLLS = 1,            /* returns at once, often with nothing */
  CALL_POSTS = 2,            /* leaves a request behind */
  CALL_PERSISTENT = 4,       /* which MPI_Start activates */
  CALL_TAKES_ANY_LENGTH = 8, /* its count is only an upper bound on what it receives */
  CALL_SENDS = 16,
  CALL_RECEIVES = 32,
  CALL_CANCELLED = 64,     /* only of a request: its status tells whether it took place */
  CALL_JOINS = 128,        /* a collective */
  CALL_SYNCHRONISES = 256, /* with some members only, as in an epoch of a window */
};

/* What all ranks of a collective must agree on. */
struct share {
  uint32_t datatype; /* an id */
  bool has_blocks;   /* of that datatype, though their sizes vary and `bytes` is 0 */
  int64_t bytes;     /* -1 if unknown */
  uint64_t balance, surplus, surplus_pair, surplus_check; /* see struct mpidbg_counter */
};

/* An exported function, and the next definition of its name once that is known. */
struct entry {
  void *next;
  const char *name;
};

/* Lives in the frame of the exported function, which sets the first four fields. */
struct call {
  void *real;
  uintptr_t pc;
  const uintptr_t *return_slot;
  struct entry *entry; /* only off the fast path */
  uintptr_t seal;      /* tells a call in progress from one that longjmp left behind */
  struct mpidbg_call *record;
  const struct trace *trace;
  struct plan *plan;   /* that it follows, or NULL: see record/plan.h */
  struct share share;  /* not of a message or a poll */
  int64_t last_before; /* the `last` of a collective's counter, in case it is taken back */
  uint32_t traits;
  uint32_t comm;         /* an index */
  uint32_t buffer_count; /* in self.call_buffers; 0 if it follows a plan */
};

/* Where the exported function's return address lies. Its caller's next call writes there. */
#if defined(__x86_64__)
#define RETURN_SLOT(call) ((const uintptr_t *)__builtin_dwarf_cfa() - 1)
#else
#define RETURN_SLOT(call) (&(call).pc)
#endif

/* Takes in all that it calls, except what is marked as off the fast path. */
#define FAST_WRAPPER __attribute__((noinline, flatten))
/* The same, for a wrap_...() that its exported function takes in in turn. */
#define HOT_WRAPPER __attribute__((flatten))

#define REAL(call, name) ((__typeof__(&PMPI_##name))(call)->real)

/* Under the lock. It is change_begin() without taking that. */
static inline void change_announce(void) {
  header->changes_begun++;
  atomic_thread_fence(memory_order_release);
}

/* Take and give the lock, around a change that readers must see whole or not at all. */
static inline void change_begin(void) {
  state_lock();
  change_announce();
}

static inline void change_end(void) {
  atomic_thread_fence(memory_order_release);
  header->changes_done++;
  state_unlock();
}

/* False, with nothing to undo, for a call that MPI, a tool or a callback makes within another. */
bool call_enter(struct call *call, unsigned id, unsigned traits);

/* The two halves of call_enter(). The second finds the stack, and takes the lock. */
bool call_open(struct call *call);
void call_begin(struct call *call, unsigned id, unsigned traits);

/* In place of call_begin(), for one who has set the trace, holds the lock, and will fill in all of
 * the record's arguments. */
void call_begin_at(struct call *call, unsigned id, unsigned traits, uint32_t site);

/* In place of call_enter() and call_forward(), for a poll that comes from the same stack as the
 * empty one just before it. It takes no lock, and leaves the record's arguments as they are. */
bool call_repeats_poll(const struct call *call, unsigned id);
void call_repeat_poll(struct call *call);

bool call_is_within(const struct call *call, const struct call *outer);
bool call_is_nested(const struct call *call);
/* Whether MPI itself makes this nested call, rather than a tool or a callback. */
bool call_is_mpis(const struct call *call);

/* Both show the record to readers, and give the lock. The first raises on_call() before that. */
void call_forward(struct call *call);
void call_publish(struct call *call);

void call_leave(struct call *call, enum mpidbg_call_state state);

/* While MPI_Finalize runs the program's callbacks, whose calls count as the program's own. */
void call_suspend(struct call *call);
void call_reenter(struct call *call);

static inline enum mpidbg_call_state call_outcome(int result, bool found) {
  if (UNLIKELY(result != 0))
    return MPIDBG_CALL_FAILED;
  return found ? MPIDBG_CALL_RETURNED : MPIDBG_CALL_EMPTY;
}

#endif
