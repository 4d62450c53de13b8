#include "trace/recorder.h"

#include "calls.h"
#include "mpi/status.h"
#include "record/buffer_data.h"
#include "trace/file.h"
#include "trace/replay.h"
#include "trace/steering.h"
#include "trace/summary.h"
#include "trace/writer.h"

/* What a call and its request have in common. */
struct subject {
  const struct mpidbg_arguments *arguments;
  uint32_t call, site, traits;
};

static struct subject subject_of_call(const struct call *call) {
  const struct mpidbg_call *record = call->record;
  return (struct subject){&record->arguments, record->call, record->site, call->traits};
}

static struct subject subject_of_request(const struct request_private *request) {
  const struct mpidbg_request *record = request->record;
  return (struct subject){&record->arguments, record->call, request_latest_site(record),
                          (request->traits | CALL_POSTS) & ~CALL_PERSISTENT};
}

bool call_is_traced(const struct call *call) {
  switch (call->record->call) {
  case CALL_Wait:
  case CALL_Waitall:
  case CALL_Waitany:
  case CALL_Waitsome:
  case CALL_Start:
  case CALL_Startall:
  case CALL_Cancel:
  case CALL_Abort:
  case CALL_Finalize:
    return true;
  default:
    return call->traits || call->record->arguments.send.has || call->record->arguments.recv.has;
  }
}

static inline uint64_t party_of(uint32_t comm, int rank) {
  if (LIKELY(rank >= 0 && comm && comm_at(comm)->handle == COMM_KEY(mpi.comm_world)))
    return MPIDBG_PARTY_RANK_0 + (uint64_t)rank;
  if (rank == MPI_ANY_SOURCE)
    return MPIDBG_PARTY_ANY;
  if (rank == MPI_PROC_NULL)
    return MPIDBG_PARTY_NULL;
  if (rank == MPI_ROOT)
    return MPIDBG_PARTY_RANK_0 + header->rank;
  int world_rank = comm ? comm_world_rank(comm, rank) : -1;
  return world_rank < 0 ? MPIDBG_PARTY_FOREIGN : MPIDBG_PARTY_RANK_0 + (uint64_t)world_rank;
}

static uint64_t tag_word(int tag) { return tag < 0 ? 0 : (uint64_t)tag + 1; }

/* The status of an MPI_Isendrecv is not to be trusted in MPICH. */
static bool has_true_status(unsigned traits) {
  return !(traits & CALL_SENDS && traits & CALL_POSTS);
}

static unsigned marks_of(struct subject subject) {
  unsigned traits = subject.traits;
  if (traits & CALL_PERSISTENT) /* which only makes the request */
    return 0;
  unsigned marks = (traits & CALL_JOINS ? MPIDBG_MARK_JOINS : 0) |
                   (traits & CALL_POSTS ? MPIDBG_MARK_REQUEST : 0) |
                   (traits & CALL_POLLS ? MPIDBG_MARK_POLLS : 0);
  const struct mpidbg_operand *receive = &subject.arguments->recv;
  if (receive->has & MPIDBG_HAS_TAG && receive->peer != MPI_PROC_NULL && has_true_status(traits))
    marks |= (receive->peer == MPI_ANY_SOURCE ? MPIDBG_MARK_ANY_SOURCE : 0) |
             (receive->tag == MPI_ANY_TAG ? MPIDBG_MARK_ANY_TAG : 0);
  return marks;
}

static inline __attribute__((always_inline)) void begin(struct event *event, enum mpidbg_step step,
                                                        struct subject subject) {
  const struct mpidbg_arguments *arguments = subject.arguments;
  uint32_t comm = id_index(arguments->comm);
  /* In parts: the compiler would clear the whole with a string instruction, which starts slowly. */
  event->shape =
      (struct mpidbg_shape){subject.site,  comm ? comm_at(comm)->size : 0, step, marks_of(subject),
                            arguments->op, MPIDBG_CONTENT_BYTES,           0};
  event->call = subject.call;
  memset(event->words, 0, sizeof event->words);
  const struct mpidbg_operand *operand = arguments->send.has ? &arguments->send : &arguments->recv;
  if (subject.traits & CALL_JOINS) {
    event->words[MPIDBG_WORD_PEER] = arguments->has_root ? party_of(comm, arguments->root) : 0;
    event->words[MPIDBG_WORD_TAG] = comm ? comm_at(comm)->identity : 0;
  } else if (operand->has & MPIDBG_HAS_PEER) {
    event->words[MPIDBG_WORD_PEER] = party_of(comm, operand->peer);
    event->words[MPIDBG_WORD_TAG] = operand->has & MPIDBG_HAS_TAG ? tag_word(operand->tag) : 0;
  }
}

/* A receive's room is left out, since a program may work that out anew for each run. */
static void begin_posting(struct event *event, enum mpidbg_step step, struct subject subject) {
  begin(event, step, subject);
  const struct mpidbg_operand *send = &subject.arguments->send;
  if (subject.traits & CALL_SENDS && !(subject.traits & CALL_PERSISTENT))
    event->shape.marks |= MPIDBG_MARK_SENDS;
  if (send->has & MPIDBG_HAS_DATA)
    event->words[MPIDBG_WORD_AMOUNT] = MAX(send->bytes, 0);
}

static bool may_send(struct subject subject) {
  const struct mpidbg_operand *send = &subject.arguments->send;
  bool has_target = send->has & MPIDBG_HAS_PEER ? send->peer != MPI_PROC_NULL : send->has;
  return trace_is_written && !(subject.traits & CALL_PERSISTENT) &&
         (has_target || subject.traits & CALL_JOINS);
}

void event_of_call(const struct call *call, struct event *event) {
  struct subject subject = subject_of_call(call);
  begin_posting(event, MPIDBG_STEP_CALL, subject);
  if (!may_send(subject))
    return;
  unsigned count = 0;
  const struct buffer_argument *buffers = buffers_of_call(call, &count);
  summary_begin(event);
  for (unsigned i = 0; i < count; i++)
    if (argument_goes_out(&buffers[i], subject.arguments))
      summary_add(&buffers[i], -1);
  summary_end();
}

static __attribute__((noinline)) void write_idle_polls(void) {
  trace_write(&(struct event){.shape.step = MPIDBG_STEP_IDLE,
                              .words[MPIDBG_WORD_AMOUNT] = progress.idle_polls});
}

void record_event(const struct event *event) {
  const struct mpidbg_shape *shape = &event->shape;
  progress.calls += shape->step == MPIDBG_STEP_CALL;
  progress.sends += !!(shape->marks & MPIDBG_MARK_SENDS);
  if (UNLIKELY(shape->marks & WILDCARD_MARKS))
    progress.wildcards += is_posting(shape->step);
  if (UNLIKELY(replay_is_on))
    replay_follow(event);
  if (!trace_is_written)
    return;
  if (UNLIKELY(progress.idle_polls))
    write_idle_polls();
  progress.idle_polls = 0;
  trace_write(event);
}

static void record_message(struct subject subject, const MPI_Status *status, uint64_t wildcard) {
  struct event event;
  begin(&event, subject.traits & CALL_RECEIVES ? MPIDBG_STEP_RECEIVED : MPIDBG_STEP_FOUND, subject);
  bool is_known = status && has_true_status(subject.traits);
  int source = is_known ? status->MPI_SOURCE : subject.arguments->recv.peer;
  /* MPICH's probes leave the status's mark of a cancelled message as it was. */
  int64_t bytes = is_known && subject.traits & CALL_RECEIVES ? status_bytes(status) : 0;
  bool is_cancelled =
      is_known && !bytes && subject.traits & CALL_POSTS && status_is_cancelled(status);
  if (subject.arguments->recv.has & MPIDBG_HAS_PEER &&
      subject.arguments->recv.peer == MPI_PROC_NULL)
    return;
  uint64_t *words = event.words;
  words[MPIDBG_WORD_PEER] = is_cancelled ? 0 : party_of(id_index(subject.arguments->comm), source);
  words[MPIDBG_WORD_TAG] =
      is_cancelled ? 0 : tag_word(is_known ? status->MPI_TAG : subject.arguments->recv.tag);
  words[MPIDBG_WORD_AMOUNT] = bytes;
  if (event.shape.marks & WILDCARD_MARKS) {
    words[MPIDBG_MATCH_SOURCE] = is_cancelled ? 0 : source;
    words[MPIDBG_MATCH_OVERTAKEN] = progress.wildcards - wildcard;
  }
  record_event(&event);
}

void record_match(const struct call *call, const MPI_Status *status) {
  record_message(subject_of_call(call), status, progress.wildcards);
}

/* With MPI_IN_PLACE, the rank's own block is part of the result. */
static void add_result(const struct buffer_argument *argument, struct subject subject,
                       const MPI_Status *status) {
  if (argument->role == MPIDBG_ROLE_RECV || !(subject.arguments->send.has & MPIDBG_HAS_DATA))
    summary_add(argument,
                status && subject.traits & CALL_TAKES_ANY_LENGTH ? status_bytes(status) : -1);
}

static bool has_result(struct subject subject) {
  return subject.arguments->recv.has & MPIDBG_HAS_DATA;
}

void record_result(const struct call *call, const MPI_Status *status) {
  struct subject subject = subject_of_call(call);
  if (!has_result(subject))
    return;
  struct event event;
  begin(&event, MPIDBG_STEP_RESULT, subject);
  unsigned count = 0;
  const struct buffer_argument *buffers = buffers_of_call(call, &count);
  summary_begin(&event);
  for (unsigned i = 0; trace_is_written && i < count; i++)
    add_result(&buffers[i], subject, status);
  summary_end();
  record_event(&event);
}

void record_pick(const struct call *call, int position) {
  struct event event;
  begin(&event, MPIDBG_STEP_PICK, subject_of_call(call));
  event.words[MPIDBG_WORD_AMOUNT] = position;
  progress.picks++;
  record_event(&event);
}

/* A request's buffers are read once MPI has them, so only those that it never writes. */
void record_start(struct request_private *request) {
  if (request->traits & CALL_PERSISTENT) {
    struct subject subject = subject_of_request(request);
    struct event event;
    begin_posting(&event, MPIDBG_STEP_START, subject);
    summary_begin(&event);
    for (const struct buffer_private *buffer = request->buffers; may_send(subject) && buffer;
         buffer = buffer->next)
      if (buffer->argument.role == MPIDBG_ROLE_SEND)
        summary_add(&buffer->argument, -1);
    summary_end();
    record_event(&event);
  }
  request->wildcard = progress.wildcards;
}

void record_completion(const struct request_private *request, const MPI_Status *status) {
  struct subject subject = subject_of_request(request);
  if (request->traits & CALL_RECEIVES) {
    record_message(subject, status, request->wildcard);
    return;
  }
  if (!has_result(subject))
    return;
  struct event event;
  begin(&event, MPIDBG_STEP_RESULT, subject);
  summary_begin(&event);
  /* One that is no longer claimed has been freed. */
  for (const struct buffer_private *buffer = request->buffers; trace_is_written && buffer;
       buffer = buffer->next)
    if (buffer->claimed)
      add_result(&buffer->argument, subject, status);
  summary_end();
  record_event(&event);
}
