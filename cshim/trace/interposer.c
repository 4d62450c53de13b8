#include "trace/interposer.h"

#include "calls.h"
#include "mpi/parameters.h"
#include "mpi/session.h"
#include "record/peer_blocks.h"
#include "trace/file.h"
#include "trace/recorder.h"
#include "trace/replay.h"
#include "trace/shuffle.h"
#include "trace/steering.h"

#include <stdio.h>

/* No call has more parameters. One with fewer does not mind the rest, so one function serves all.
 */
#define WORDS(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12)
#define PARAMETER(i) uintptr_t word##i
#define NAME(i) word##i
#define ARGUMENT(i) words[i]

enum { NOWHERE = -1 };
enum picks { NO, ANY, SOME };

/* Where a call has the parameters that matter here. */
struct positions {
  const char *name;
  int8_t source; /* followed by the tag and the communicator */
  int8_t flag;
  int8_t status; /* if its wrapper does not tell us of the message */
  uint8_t picks; /* with a count, the requests, and then the results */
  bool waits;    /* and does nothing else until a message has come */
};

static const struct positions known[] = {
    {"", NOWHERE, NOWHERE, NOWHERE, NO, false},
    {"Recv", 3, NOWHERE, NOWHERE, NO, true},
    {"Irecv", 3, NOWHERE, NOWHERE, NO, false},
    {"Sendrecv", 8, NOWHERE, NOWHERE, NO, false},
    {"Sendrecv_replace", 5, NOWHERE, 8, NO, false},
    {"Probe", 0, NOWHERE, 3, NO, true},
    {"Mprobe", 0, NOWHERE, 4, NO, true},
    {"Iprobe", 0, 3, 4, NO, false},
    {"Improbe", 0, 3, 5, NO, false},
    {"Test", NOWHERE, 1, NOWHERE, NO, false},
    {"Testall", NOWHERE, 2, NOWHERE, NO, false},
    {"Win_test", NOWHERE, 1, NOWHERE, NO, false},
    {"Request_get_status", NOWHERE, 1, NOWHERE, NO, false},
    {"Request_get_status_all", NOWHERE, 2, NOWHERE, NO, false},
    {"Waitany", NOWHERE, NOWHERE, NOWHERE, ANY, true},
    {"Testany", NOWHERE, 3, NOWHERE, ANY, false},
    {"Request_get_status_any", NOWHERE, 3, NOWHERE, ANY, false},
    {"Waitsome", NOWHERE, NOWHERE, NOWHERE, SOME, true},
    {"Testsome", NOWHERE, NOWHERE, NOWHERE, SOME, false},
    {"Request_get_status_some", NOWHERE, NOWHERE, NOWHERE, SOME, false},
};
enum { COUNT, REQUESTS, FIRST_RESULT, POSITIONS, STATUSES };

static uint8_t known_by_call[CALL_COUNT];
static THREAD_LOCAL struct {
  struct call *call;
  void *real;
} coming;
static bool was_forced; /* the request that is being posted */

void interposer_init(void) {
  char name[CALL_NAME_BYTES];
  for (size_t i = 1; i < COUNT_OF(known); i++)
    for (int is_large = 0; is_large < 2; is_large++) {
      snprintf(name, sizeof name, "MPI_%s%s", known[i].name, is_large ? "_c" : "");
      known_by_call[call_number(name)] = i;
    }
}

/* One call on its way to MPI. */
struct passage {
  struct call *call;
  const struct positions *has;
  uintptr_t *words;
  void *real;
};

static int pass_on(const struct passage *passage, const uintptr_t *words) {
  return ((int (*)(WORDS(PARAMETER)))passage->real)(WORDS(ARGUMENT));
}

static int *result_at(const struct passage *passage, int position) {
  return (int *)passage->words[position];
}

static bool has_found(const struct passage *passage) {
  if (passage->has->picks == SOME)
    return *result_at(passage, FIRST_RESULT);
  return passage->has->flag == NOWHERE || *result_at(passage, passage->has->flag);
}

/* A program may poll only to let MPI get on with other work. */
static int find_nothing(const struct passage *passage) {
  int ignored = 0;
  if (session_has_world())
    mpi.Iprobe(0, 0, mpi.comm_self, &ignored, MPI_STATUS_IGNORE);
  if (passage->has->picks)
    *result_at(passage, FIRST_RESULT) = passage->has->picks == ANY ? MPI_UNDEFINED : 0;
  if (passage->has->flag != NOWHERE)
    *result_at(passage, passage->has->flag) = false;
  progress.idle_polls++;
  return MPI_SUCCESS;
}

/* Readers then know that the rank may wait for less than its record says. */
static int insist(const struct passage *passage, const uintptr_t *words) {
  int result = MPI_SUCCESS;
  header->forced_waits++;
  do
    result = pass_on(passage, words);
  while (!result && !has_found(passage));
  header->forced_waits--;
  return result;
}

static void record_call(const struct call *call) {
  struct event event;
  event_of_call(call, &event);
  record_event(&event);
}

/* Completes just that request, as the `nth` of the call. False if it is not active. */
static bool pick(const struct passage *passage, int position, int nth, int *result) {
  uintptr_t words[] = {
#define COPY(i) passage->words[i]
      WORDS(COPY)};
  words[COUNT] = 1;
  words[REQUESTS] += position * sizeof(MPI_Request);
  if (passage->has->picks == SOME) {
    words[POSITIONS] += nth * sizeof(int);
    words[STATUSES] +=
        words[STATUSES] == (uintptr_t)MPI_STATUSES_IGNORE ? 0 : nth * sizeof(MPI_Status);
  }
  *result = insist(passage, words);
  if (*result_at(passage, FIRST_RESULT) == MPI_UNDEFINED)
    return false;
  if (passage->has->picks == SOME)
    result_at(passage, POSITIONS)[nth] = position;
  *result_at(passage, FIRST_RESULT) = passage->has->picks == SOME ? nth + 1 : position;
  return true;
}

static void record_picks(const struct passage *passage, int first) {
  int *positions = result_at(passage, passage->has->picks == SOME ? POSITIONS : FIRST_RESULT);
  int count = passage->has->picks == SOME ? *result_at(passage, FIRST_RESULT) : 1;
  for (int nth = first; *result_at(passage, FIRST_RESULT) != MPI_UNDEFINED && nth < count; nth++)
    record_pick(passage->call, positions[nth]);
}

/* False if the trace has none that this call could make. */
static bool replay_picks(const struct passage *passage, int *result) {
  int picked = 0, count = (int)passage->words[COUNT];
  for (int64_t position; !*result && picked < count && (position = replay_pick()) >= 0;) {
    if (position >= count || !pick(passage, (int)position, picked, result))
      break;
    state_lock();
    record_picks(passage, picked++);
    state_unlock();
    if (passage->has->picks == ANY)
      break;
  }
  if (picked && passage->has->picks == SOME)
    *result_at(passage, FIRST_RESULT) = picked;
  return picked;
}

static void force_match(const struct passage *passage) {
  uintptr_t *envelope = passage->words + passage->has->source;
  int source = (int)envelope[0], tag = (int)envelope[1];
  bool is_wildcard = source == MPI_ANY_SOURCE || (tag == MPI_ANY_TAG && source != MPI_PROC_NULL);
  if (is_wildcard && replay_match(passage->call, &source, &tag)) {
    was_forced = passage->call->traits & CALL_POSTS;
    envelope[0] = source;
    envelope[1] = tag;
  }
}

static void shuffle_match(const struct passage *passage) {
  uintptr_t *envelope = passage->words + passage->has->source;
  int tag = (int)envelope[1];
  if ((int)envelope[0] == MPI_ANY_SOURCE && passage->call->comm && (tag >= 0 || tag == MPI_ANY_TAG))
    envelope[0] = shuffle_source(passage->call, tag, passage->has->waits);
}

static void record_outcome(const struct passage *passage, bool with_call) {
  state_lock();
  if (with_call)
    record_call(passage->call);
  if (passage->has->picks)
    record_picks(passage, 0);
  if (passage->has->status != NOWHERE)
    record_match(passage->call, (const MPI_Status *)passage->words[passage->has->status]);
  state_unlock();
}

/* Whether a poll is to find something, which is then recorded. */
static bool replay_poll(const struct passage *passage) {
  struct event event;
  state_lock();
  event_of_call(passage->call, &event);
  bool finds = replay_poll_finds(&event);
  if (finds)
    record_event(&event);
  state_unlock();
  replay_stop();
  return finds;
}

static int run_as_traced(const struct passage *passage) {
  int result = MPI_SUCCESS;
  if (passage->call->traits & CALL_POLLS && !replay_poll(passage))
    return find_nothing(passage);
  if (passage->has->picks && replay_picks(passage, &result))
    return result;
  if (passage->has->source != NOWHERE)
    force_match(passage);
  if (!(result = insist(passage, passage->words)))
    record_outcome(passage, false);
  return result;
}

static int run_freely(const struct passage *passage) {
  int result = MPI_SUCCESS, position = -1;
  bool is_shuffled = steering & MPIDBG_STEERING_SHUFFLE;
  if (is_shuffled && passage->has->source != NOWHERE)
    shuffle_match(passage);
  if (is_shuffled && passage->has->picks && passage->words[REQUESTS])
    position = shuffle_pick((int)passage->words[COUNT],
                            (const MPI_Request *)passage->words[REQUESTS], passage->has->waits);
  if (position < 0 || !pick(passage, position, 0, &result))
    result = pass_on(passage, passage->words);
  if (!result && has_found(passage))
    record_outcome(passage, passage->call->traits & CALL_POLLS);
  else if (!result)
    progress.idle_polls++;
  return result;
}

/* A barrier comes before each, so ranks that disagree about the call meet as they would have. */
static bool is_synchronised(const struct call *call) {
  return steering & MPIDBG_STEERING_SYNC_COLLECTIVES && call->comm &&
         (call->traits & (CALL_JOINS | CALL_POSTS)) == CALL_JOINS &&
         comm_at(call->comm)->kind <= MPIDBG_COMM_INTER && comm_at(call->comm)->identity;
}

static bool is_delayed(const struct call *call) {
  return steering & MPIDBG_STEERING_SHUFFLE &&
         (call->traits & (CALL_SENDS | CALL_PERSISTENT)) == CALL_SENDS;
}

static int interpose(WORDS(PARAMETER)) {
  uintptr_t words[] = {WORDS(NAME)};
  struct call *call = coming.call;
  struct passage passage = {call, &known[known_by_call[call->record->call]], words, coming.real};
  bool is_followed = thread_is_followed();
  if (is_followed)
    replay_stop();
  if (is_synchronised(call))
    mpi.Barrier((MPI_Comm)comm_at(call->comm)->handle);
  if (is_followed && is_delayed(call))
    shuffle_delay();
  if (!is_followed || passage.has == known)
    return pass_on(&passage, words);
  MPI_Status own_status;
  if (passage.has->status != NOWHERE && words[passage.has->status] == (uintptr_t)MPI_STATUS_IGNORE)
    words[passage.has->status] = (uintptr_t)&own_status;
  return replay_is_on ? run_as_traced(&passage) : run_freely(&passage);
}

static RARE void note_other_thread(void) {
  has_other_threads = true;
  trace_file_add_chunk(MPIDBG_CHUNK_THREADS, "", 0);
}

/* A plain trace needs only to see what polls, picks and probes find. */
static bool needs_interposer(const struct call *call) {
  const struct positions *has = &known[known_by_call[call->record->call]];
  return steering != MPIDBG_STEERING_TRACE || has->picks || has->flag != NOWHERE ||
         has->status != NOWHERE;
}

void steer_call(struct call *call) {
  if (!call_is_traced(call))
    return;
  if (LIKELY(thread_is_followed()) && !(call->traits & CALL_POLLS))
    record_call(call);
  else if (!thread_is_followed() && !has_other_threads)
    note_other_thread();
  if (needs_interposer(call) && call->real != interpose) {
    coming.call = call;
    coming.real = call->real;
    call->real = interpose;
  }
}

void steer_return(const struct call *call, const MPI_Status *status) {
  if (!thread_is_followed())
    return;
  state_lock();
  if (!(call->traits & CALL_RECEIVES))
    record_result(call, status);
  else if (status)
    record_match(call, status);
  state_unlock();
}

void steer_start(struct request_private *request) {
  request->is_forced = false;
  if (!thread_is_followed())
    return;
  record_start(request);
  header->forced_waits += request->is_forced = was_forced;
  was_forced = false;
}

void steer_completion(const struct request_private *request, const MPI_Status *status) {
  header->forced_waits -= request->is_forced;
  if (thread_is_followed())
    record_completion(request, status);
}
