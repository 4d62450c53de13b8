/* What every part of the shim shares: whether this process is a rank, and each thread's context.
 *
 * Only its own thread touches a struct thread, but that includes its signal handlers. The global
 * variables change only as MPI starts or ends, or is bypassed, and are read without the lock.
 */
#ifndef MPIDBG_BASE_SHIM_H
#define MPIDBG_BASE_SHIM_H

#include "contract/state.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define RARE __attribute__((noinline, cold))
/* Initial-exec, because any other model may allocate, and malloc itself comes here. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#pragma GCC visibility push(hidden)

/* Memory that a thread reuses from call to call. */
struct scratch {
  void *data;
  size_t bytes;
};

struct thread {
  struct call *call; /* the outermost MPI call that it is in */
  struct mpidbg_thread *record;
  /* Its latest call, if that was a poll that found nothing. See call_repeat_poll(). */
  const struct trace *idle_trace;
  struct mpidbg_call *idle_record;
  uint32_t index;
  bool locked;        /* holds the state lock, so it must not enter the shim again */
  bool owns_bias;     /* takes that lock without atomics */
  bool freeing;       /* is in MPI_Free_mem, whose free() is the program's doing */
  bool paused;        /* has lifted the protection of watched buffers */
  bool is_mpi_thread; /* MPI made the thread, so nothing that it does is a finding */
  bool vetoes_plan;   /* for the call that it is in; see record/plan.h */
  bool stack_checked, stack_is_ordinary;
  int64_t stack_low, stack_high;
  size_t stack_bytes;              /* that it was made with, or 0; known before the two above */
  struct watch_thread *watch;      /* only at level `watch` */
  volatile char *syscall_selector; /* see signals/syscall_trap.h */
  uint64_t hidden_signals;         /* which the program believes to be blocked */
  struct site_cache *sites;
  struct plan_cache *plans;
  struct plan *latest_plan;
  struct scratch call_buffers;
  struct scratch awaited;
  struct request_list *list; /* see record/request_list.h */
};

extern THREAD_LOCAL struct thread self;

/* True from the entry of MPI_Init to the return of MPI_Finalize, and never in a forked child. */
extern bool recording;
extern enum mpidbg_level level;
extern bool plans_are_on; /* or else, for tests, nothing about requests is kept between calls */
extern bool sync_sends;   /* standard sends are made synchronous */

/* All of the text, if it has no such character. */
static inline const char *after_last(const char *text, char separator) {
  const char *last = strrchr(text, separator);
  return last ? last + 1 : text;
}

/* Quick, for finding a candidate. The whole key has to decide. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
  hash = (hash * 0xff51afd7ed558ccdU + value) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 29);
}

/* The same, quicker, for up to twelve words. Only its high bits are good. */
static inline uint64_t hash_words(const uint64_t *words, size_t count) {
  static const int32_t factors[] = {1,          0x2c1b3c6d, 0x297a2d39, 0x1b873593,
                                    0x7feb352d, 0x45d9f3b,  0x61c88647, 0x3335b369,
                                    0x21f0aaad, 0x735a2d97, 0x5bd1e995, 0x27d4eb2f};
  uint64_t hash = 0;
#pragma GCC unroll 12
  for (size_t i = 0; i < count; i++)
    hash += words[i] * factors[i];
  return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
}

/* For what ranks must work out alike without a message, where the hash is all that they share.
 * `hash` has to be a result of this function, or a constant. It is SplitMix64's finaliser, and
 * analysis/counts/sketch.py has its twin. */
static inline uint64_t hash_strong(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) + 0x9e3779b97f4a7c15U;
  hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9U;
  hash = (hash ^ hash >> 27) * 0x94d049bb133111ebU;
  return hash ^ hash >> 31;
}

/* Cuts a hash down to a word of a key in a sketch (see contract/counts.h), which is never 0. */
static inline uint64_t hash_key_word(uint64_t hash) {
  return MAX(hash >> (64 - MPIDBG_KEY_BITS), 1);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    hash = hash_strong(hash, ((const unsigned char *)data)[i]);
  return hash;
}

static inline uint64_t hash_text(const char *text) { return hash_bytes(0, text, strlen(text)); }

#pragma GCC visibility pop

#endif
