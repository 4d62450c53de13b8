#include "trace/shuffle.h"

#include "base/clock.h"
#include "base/memory.h"
#include "record/peer_blocks.h"
#include "record/request.h"
#include "trace/steering.h"

#include <sched.h>
#include <unistd.h>

/* In microseconds. */
enum { FIRST_ALLOWANCE = 1000000, LONGEST_BLIND_WAIT = 300000, SHORTEST_WAIT = 20 };

static uint64_t random_state;
static bool is_contrary; /* it takes what came last, where another run takes any */
static const struct mpidbg_choices *guide;
static const struct mpidbg_choice *choices[MPIDBG_CHOOSER_COUNT];
static int64_t began, waited_in_vain, delayed;
static struct scratch arrivals;

static int64_t now(void) { return nanoseconds(CLOCK_MONOTONIC) / 1000; }

static uint64_t random_below(uint64_t limit) { return hash_strong(random_state++, 0) % limit; }

void shuffle_open(uint64_t seed, const char *path) {
  random_state = hash_strong(hash_strong(0, seed), header->rank);
  is_contrary = seed % 2;
  began = now();
  size_t bytes = 0;
  const struct mpidbg_choices *file = (const struct mpidbg_choices *)map_whole_file(path, &bytes);
  if (!file || bytes < sizeof *file)
    return;
  const struct mpidbg_choice *next = (const struct mpidbg_choice *)(file + 1);
  for (int chooser = 0; chooser < MPIDBG_CHOOSER_COUNT; next += file->counts[chooser++])
    choices[chooser] = next;
  if ((size_t)((const char *)next - (const char *)file) <= bytes)
    guide = file;
}

/* `number` counts from 1. Without a guide, anything may have any number of rivals. */
static struct mpidbg_choice choice_at(enum mpidbg_chooser chooser, uint64_t number) {
  if (!guide)
    return (struct mpidbg_choice){-1, INT32_MAX};
  return number - 1 < guide->counts[chooser] ? choices[chooser][number - 1]
                                             : (struct mpidbg_choice){0};
}

/* How long the next wait may be, given the time that such waits have `wasted` and the `share` of
 * the first allowance that they get. Other ranks wait for this one, so all together get half the
 * run. */
static int64_t patience(int64_t wasted, int share) {
  int64_t longest = guide ? guide->microseconds : LONGEST_BLIND_WAIT;
  int64_t allowance = (FIRST_ALLOWANCE + 2 * longest) / share + (now() - began) / 4 / header->size;
  return MIN(longest, (allowance - wasted) / 4);
}

/* Some sources or some requests. */
struct contest {
  int count;
  enum arrival { ABSENT, ARRIVED, NEVER } (*look)(const struct contest *contest, int position);
  MPI_Comm comm;
  int tag;
  const MPI_Request *requests;
};

struct tally {
  uint32_t arrived, absent;
};

/* Notes for each the turn in which it was first seen. */
static struct tally look_at_all(const struct contest *contest, uint32_t turn) {
  struct tally tally = {0};
  uint32_t *turns = arrivals.data;
  for (int i = 0; i < contest->count; i++) {
    enum arrival state = turns[i] ? ARRIVED : contest->look(contest, i);
    if (state == ARRIVED && !turns[i])
      turns[i] = turn;
    tally.arrived += state == ARRIVED;
    tally.absent += state == ABSENT;
  }
  return tally;
}

static int winner(int count, int taken) {
  const uint32_t *turns = arrivals.data;
  int best = -1;
  uint64_t best_score = 0;
  for (int i = 0; i < count; i++) {
    uint64_t score = 1 + random_below(1U << 30);
    if (is_contrary)
      score |= (uint64_t)(i != taken) << 63 | (uint64_t)turns[i] << 31;
    if (turns[i] && score > best_score) {
      best = i;
      best_score = score;
    }
  }
  return best;
}

/* The wait for rivals starts with the first arrival. */
static int decide(const struct contest *contest, struct mpidbg_choice choice, bool may_block) {
  size_t bytes = contest->count * sizeof(uint32_t);
  if (!choice.rivals || contest->count < 2 || !scratch_reserve(&arrivals, bytes))
    return -1;
  memset(arrivals.data, 0, bytes);
  struct tally tally = look_at_all(contest, 1);
  while (may_block && !tally.arrived && tally.absent > 1 && !has_other_threads) {
    sched_yield();
    tally = look_at_all(contest, 1);
  }
  int64_t start = now(), longest = patience(waited_in_vain, 1);
  for (uint32_t turn = 2; tally.arrived && tally.arrived <= choice.rivals && tally.absent; turn++) {
    if (longest < SHORTEST_WAIT)
      break;
    if (now() - start > longest) {
      waited_in_vain += now() - start;
      break;
    }
    sched_yield();
    tally = look_at_all(contest, turn);
  }
  /* Another thread could take the message between our probe and our receive. */
  return has_other_threads ? -1 : winner(contest->count, choice.taken);
}

static enum arrival look_at_source(const struct contest *contest, int source) {
  int found = 0;
  mpi.Iprobe(source, contest->tag, contest->comm, &found, MPI_STATUS_IGNORE);
  return found ? ARRIVED : ABSENT;
}

int shuffle_source(const struct call *call, int tag, bool may_block) {
  uint64_t wildcard = progress.wildcards + !!(call->traits & CALL_POLLS); /* not yet counted */
  struct mpidbg_choice choice = choice_at(MPIDBG_CHOOSER_WILDCARDS, wildcard);
  if (!guide) /* few ranks send to themselves */
    choice.rivals = MAX(peer_count(call) - 2 + is_inter(call), 0);
  struct contest contest = {peer_count(call), look_at_source, (MPI_Comm)comm_at(call->comm)->handle,
                            tag, NULL};
  int source = decide(&contest, choice, may_block);
  return source < 0 ? MPI_ANY_SOURCE : source;
}

/* MPI calls a persistent request complete while it is not started. */
static bool is_idle(MPI_Request handle) {
  state_lock();
  const struct request_private *request = request_find(&handle);
  bool is_inactive = request && request->record->state == MPIDBG_REQUEST_INACTIVE;
  state_unlock();
  return is_inactive || handle == mpi.request_null;
}

static enum arrival look_at_request(const struct contest *contest, int position) {
  int is_complete = 0;
  MPI_Status status;
  if (is_idle(contest->requests[position]) ||
      mpi.Request_get_status(contest->requests[position], &is_complete, &status))
    return NEVER;
  return is_complete ? ARRIVED : ABSENT;
}

int shuffle_pick(int count, const MPI_Request *requests, bool may_block) {
  struct contest contest = {count, look_at_request, .requests = requests};
  return decide(&contest, choice_at(MPIDBG_CHOOSER_PICKS, progress.picks + 1), may_block);
}

void shuffle_delay(void) {
  enum { BLIND_ODDS = 4 };
  int64_t delay = choice_at(MPIDBG_CHOOSER_SENDS, progress.sends).rivals;
  if (!delay || (guide ? !is_contrary && random_below(2) : random_below(BLIND_ODDS)))
    return;
  int64_t start = now();
  delay = MIN(delay, patience(delayed, guide ? 1 : header->size));
  if (delay >= SHORTEST_WAIT) {
    /* Rivals that were all delayed alike would keep their order. */
    usleep(delay - random_below(guide ? delay / 2 : delay));
    delayed += now() - start;
  }
}
