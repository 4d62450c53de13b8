#include "order/meetings.h"

#include "base/memory.h"
#include "calls.h"
#include "comms/comm.h"
#include "order/log.h"

enum { MOST_OVERTAKEN = 64 };

/* The receives that are pending, oldest first, in a ring through the unused request 0. Those that
 * are older than the log come first, in any order. */
struct link {
  uint32_t previous, next;
  bool is_listed;
};

static struct scratch links;
static uint32_t listed_start; /* the start of the log that they belong to */
static uint64_t posted_before_log;
static bool is_doubted;         /* the ordinals of receives may be wrong, from now on */
static bool doubts_collectives; /* likewise */

static struct mpidbg_arguments probe; /* the latest that found a message */
static uint64_t matched;              /* messages that a probe has taken, and no receive yet */

static bool is_form_of(unsigned call, unsigned plain, unsigned nonblocking) {
  return CALL_FAMILIES[call] == CALL_FAMILIES[plain] ||
         CALL_FAMILIES[call] == CALL_FAMILIES[nonblocking];
}

static struct link *link_at(uint32_t request) { return (struct link *)links.data + request; }

static uint64_t posted_at(const struct mpidbg_request *request) {
  return MAX(request->started, request->number);
}

static bool reserve_links(uint32_t request) {
  bool has_room = scratch_reserve(&links, ((size_t)request + 1) * sizeof(struct link));
  is_doubted |= !has_room;
  return has_room;
}

static void list_receive(uint32_t request) {
  if (!reserve_links(request) || link_at(request)->is_listed)
    return;
  uint32_t last = link_at(0)->previous;
  *link_at(request) = (struct link){last, 0, true};
  link_at(last)->next = link_at(0)->previous = request;
}

static void unlist_receive(uint32_t request) {
  if (!reserve_links(request) || !link_at(request)->is_listed)
    return;
  struct link *link = link_at(request);
  link_at(link->previous)->next = link->next;
  link_at(link->next)->previous = link->previous;
  link->is_listed = false;
}

static void list_older_receives(void) {
  if (listed_start == action_log.starts || !reserve_links(0))
    return;
  listed_start = action_log.starts;
  posted_before_log = requests_posted();
  memset(links.data, 0, links.bytes);
  for (uint32_t index = 1; index < request_pool.table->used; index++)
    if (request_at(index)->state == MPIDBG_REQUEST_ACTIVE &&
        request_private(index)->traits & CALL_RECEIVES)
      list_receive(index);
}

static bool may_take(const struct mpidbg_arguments *receive, uint32_t comm,
                     const struct mpidbg_channel *channel) {
  return receive->comm == comm &&
         (receive->recv.tag == MPI_ANY_TAG || receive->recv.tag == channel->tag) &&
         (receive->recv.peer == MPI_ANY_SOURCE ||
          comm_world_rank(id_index(comm), receive->recv.peer) == channel->peer);
}

/* Receives are counted as they complete, but matched as they were posted. */
static bool may_have_overtaken(uint32_t comm, const struct mpidbg_channel *channel,
                               uint64_t posted) {
  list_older_receives();
  unsigned older = 0;
  for (uint32_t index = is_doubted ? 0 : link_at(0)->next; index; index = link_at(index)->next) {
    const struct mpidbg_request *other = request_at(index);
    bool is_older = !posted || posted_at(other) < posted;
    if (!is_older && posted_at(other) > posted_before_log)
      return false;
    if (++older > MOST_OVERTAKEN || (is_older && may_take(&other->arguments, comm, channel)))
      return true;
  }
  return is_doubted;
}

void meetings_note_send(const struct mpidbg_channel *channel) {
  struct mpidbg_action send = meeting_of_two(MPIDBG_ACTION_GIVE, channel->identity, channel->peer,
                                             channel->tag, channel->latest);
  if (!channel->base) { /* or else the receiver could take it for another */
    send.flags = channel->unordered ? MPIDBG_IS_UNSURE : 0;
    log_append(send);
  }
}

void meetings_note_receive(const struct mpidbg_arguments *arguments,
                           const struct mpidbg_channel *channel, unsigned call, uint64_t posted) {
  matched -= matched && is_form_of(call, CALL_Mrecv, CALL_Imrecv);
  if (probe.comm && may_take(&probe, arguments->comm, channel))
    log_expect_source(false);
  probe.comm = 0;
  if (channel->base) {
    log_unsure();
    return;
  }
  struct mpidbg_action receive = meeting_of_two(MPIDBG_ACTION_TAKE, channel->identity,
                                                channel->peer, channel->tag, channel->latest);
  /* Other threads' blocking receives are in no list. */
  bool has_rivals = header->thread_multiple && header->tables[MPIDBG_TABLE_THREADS].used > 2;
  if (matched || has_rivals || may_have_overtaken(arguments->comm, channel, posted))
    receive.flags = MPIDBG_IS_UNSURE;
  log_append(receive);
}

void meetings_note_probe(const struct call *call) {
  if (call->record->arguments.recv.peer == MPI_PROC_NULL)
    return;
  if (probe.comm) /* the receive may be for this one alone */
    log_unsure();
  probe = call->record->arguments;
  matched += is_form_of(call->record->call, CALL_Mprobe, CALL_Improbe);
  log_expect_source(true);
}

/* A collective orders ranks only as its data flows. Any but those with a root counts as a barrier,
 * which may hide a race but makes up none. */
static void note_collective(enum mpidbg_action_kind kind, const struct mpidbg_arguments *arguments,
                            unsigned call) {
  uint32_t index = comm_with_identity(arguments);
  if (!index || !arguments->ordinal) {
    log_unsure();
    return;
  }
  const struct mpidbg_comm *comm = comm_at(index);
  if (comm->kind == MPIDBG_COMM_FILE && arguments->send.has &&
      !is_form_of(call, CALL_File_write_ordered, CALL_File_write_ordered_begin))
    return; /* each rank may write its part without waiting for the others */
  int64_t givers = comm->size + comm->remote_size, takers = givers;
  bool gives = kind == MPIDBG_ACTION_GIVE;
  if (arguments->has_root && comm->kind == MPIDBG_COMM_INTRA) {
    bool spreads = is_form_of(call, CALL_Bcast, CALL_Ibcast) ||
                   is_form_of(call, CALL_Scatter, CALL_Iscatter) ||
                   is_form_of(call, CALL_Scatterv, CALL_Iscatterv);
    *(spreads ? &givers : &takers) = 1;
    if (gives == spreads && arguments->root != comm->rank)
      return;
  }
  log_append((struct mpidbg_action){.kind = kind,
                                    .peer = MPIDBG_EVERY_RANK,
                                    .object = comm->identity,
                                    .count = gives ? takers : givers,
                                    .position = (int64_t)arguments->ordinal});
  if (doubts_collectives && !gives)
    log_unsure();
}

void meetings_note_call(const struct call *call) {
  const struct mpidbg_call *record = call->record;
  const struct mpidbg_comm *comm = comm_at(call->comm);
  bool is_on_window = call->comm && comm->kind == MPIDBG_COMM_WINDOW;
  if ((call->traits & (CALL_JOINS | CALL_PERSISTENT)) == CALL_JOINS) {
    if (is_on_window)
      log_append((struct mpidbg_action){.kind = MPIDBG_ACTION_COMPLETE,
                                        .flags = MPIDBG_IS_FENCE,
                                        .peer = MPIDBG_EVERY_RANK,
                                        .object = comm->identity});
    note_collective(MPIDBG_ACTION_GIVE, &record->arguments, record->call);
  } else if (is_form_of(record->call, CALL_Ssend, CALL_Ssend) ||
             (call->traits & CALL_SYNCHRONISES && !is_on_window)) {
    log_unsure();
  }
}

void meetings_note_return(const struct call *call) {
  note_collective(MPIDBG_ACTION_TAKE, &call->record->arguments, call->record->call);
}

/* Its parts arrive one by one. */
static bool is_partitioned(const struct request_private *request) {
  return !(request->traits & CALL_RECEIVES) && request->record->arguments.recv.has & MPIDBG_HAS_TAG;
}

void meetings_note_start(const struct request_private *request) {
  if (request->traits & CALL_RECEIVES) {
    list_older_receives();
    list_receive(request->index);
  } else if (is_partitioned(request)) {
    log_unsure();
  }
}

void meetings_note_end(const struct request_private *request) {
  const struct mpidbg_request *record = request->record;
  if (request->traits & CALL_RECEIVES) {
    list_older_receives();
    unlist_receive(request->index);
  } else if ((request->traits & (CALL_JOINS | CALL_PERSISTENT)) == CALL_JOINS) {
    note_collective(MPIDBG_ACTION_TAKE, &record->arguments, record->call);
  } else if (request->traits & CALL_JOINS || is_partitioned(request) ||
             is_form_of(record->call, CALL_Ssend_init, CALL_Issend)) {
    log_unsure();
  }
}

void meetings_note_doubt(enum mpidbg_counter_kind kind) {
  is_doubted |= kind == MPIDBG_COUNTER_LOST || kind == MPIDBG_COUNTER_DOUBTED_MESSAGES;
  doubts_collectives |= kind == MPIDBG_COUNTER_DOUBTED_COLLECTIVES;
  if (action_log.is_on)
    log_unsure();
}
