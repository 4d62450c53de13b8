#include "trace/replay.h"

#include "base/clock.h"
#include "base/memory.h"
#include "calls.h"
#include "mpi/binding.h"
#include "mpi/parameters.h"
#include "record/observation.h"
#include "record/peer_blocks.h"
#include "trace/coding.h"
#include "trace/steering.h"
#include "watch/debugger.h"

#include <limits.h>
#include <stdio.h>

/* A loop that polls for a certain time may do so more often than it did. */
enum { SPARE_POLLS = 20, SPARE_SECONDS = 3 };
enum { UNUSED_TAG = 32749 };

struct known_shape {
  struct mpidbg_shape shape;
  uint32_t call;
  char name[CALL_NAME_BYTES];
};

struct match {
  enum { UNKNOWN, CANCELLED, MATCHED, INFERRED } state;
  int source, tag;
};

bool replay_is_on, replay_must_stop;

static struct scratch shapes, matches; /* by their numbers, and by those of the wildcards */
static uint32_t shape_count = 1;
static struct decoder decoder;
static struct event next;
static uint64_t idle_polls; /* that come before it */
static uint64_t spare_polls, stop_call;
static uint32_t departure; /* an observation */

static const struct known_shape *shape_at(uint32_t shape) {
  return (struct known_shape *)shapes.data + shape;
}

static bool read_shapes(struct decoder chunks) {
  for (unsigned kind; (kind = next_chunk(&chunks)) && shape_count < MPIDBG_TRACE_SHAPES;) {
    if (kind != MPIDBG_CHUNK_SHAPE ||
        chunks.chunk_end - chunks.at < (ptrdiff_t)sizeof(struct mpidbg_shape))
      continue;
    if (!scratch_reserve(&shapes, (shape_count + 1UL) * sizeof(struct known_shape)))
      return false;
    struct known_shape *known = (struct known_shape *)shape_at(shape_count++);
    const char *name = (const char *)chunks.at + sizeof known->shape;
    size_t length = (const char *)chunks.chunk_end - name;
    memcpy(&known->shape, chunks.at, sizeof known->shape);
    memcpy(known->name, name, MIN(length, sizeof known->name - 1));
    unsigned call = call_number(known->name);
    known->call = call < FIRST_LIGHT_CALL ? call : CALL_NONE;
  }
  return true;
}

/* A request learns its match long after it is posted, so they are all collected first. */
static bool read_matches(struct decoder events) {
  uint64_t wildcards = 0;
  while (next_event(&events)) {
    const struct mpidbg_shape *shape = &shape_at(events.shape)->shape;
    const uint64_t *words = events.memories[events.shape].words;
    if (!(shape->marks & WILDCARD_MARKS))
      continue;
    if (is_posting(shape->step) &&
        !scratch_reserve(&matches, (++wildcards + 1) * sizeof(struct match)))
      return false;
    if (is_match(shape->step) && words[MPIDBG_MATCH_OVERTAKEN] < wildcards)
      ((struct match *)matches.data)[wildcards - words[MPIDBG_MATCH_OVERTAKEN]] =
          (struct match){words[MPIDBG_WORD_PEER] ? MATCHED : CANCELLED,
                         (int)words[MPIDBG_MATCH_SOURCE], (int)words[MPIDBG_WORD_TAG] - 1};
  }
  return true;
}

static void read_inferred_matches(const char *trace) {
  char path[PATH_MAX];
  size_t bytes = 0;
  snprintf(path, sizeof path, "%s.inferred", trace);
  const struct mpidbg_inferred_match *all = (const void *)map_whole_file(path, &bytes);
  for (size_t i = 0; all && i < bytes / sizeof *all; i++)
    if (all[i].wildcard < matches.bytes / sizeof(struct match))
      ((struct match *)matches.data)[all[i].wildcard] =
          (struct match){INFERRED, all[i].rank, all[i].tag};
}

static void advance(void) {
  idle_polls = spare_polls = 0;
  while ((replay_is_on = next_event(&decoder))) {
    next.shape = shape_at(decoder.shape)->shape;
    next.call = shape_at(decoder.shape)->call;
    memcpy(next.words, decoder.memories[decoder.shape].words, sizeof next.words);
    if (next.shape.step != MPIDBG_STEP_IDLE)
      return;
    idle_polls += next.words[MPIDBG_WORD_AMOUNT];
  }
}

static uint64_t tag_of(const struct event *event) {
  return event->shape.marks & MPIDBG_MARK_JOINS ? 0 : event->words[MPIDBG_WORD_TAG];
}

static RARE void depart(enum mpidbg_departure why, const struct event *own) {
  struct mpidbg_observation seen = {
      .kind = MPIDBG_OBSERVED_DEPARTED,
      .site = own->shape.site,
      .posted = {.call = own->call, .site = own->shape.site},
      .details.departed = {why, next.shape.step, own->shape.step, progress.calls,
                           next.words[MPIDBG_WORD_PEER], tag_of(&next),
                           next.words[MPIDBG_WORD_AMOUNT], own->words[MPIDBG_WORD_PEER],
                           tag_of(own)},
  };
  departure =
      observation_report_symbol(&seen, decoder.shape ? shape_at(decoder.shape)->name : NULL);
  replay_is_on = false;
  replay_must_stop = true;
}

void replay_open(const char *path, uint64_t stop_at) {
  size_t bytes = 0;
  const uint8_t *file = map_whole_file(path, &bytes);
  struct mpidbg_trace_header first = {0};
  if (file && bytes >= sizeof first)
    memcpy(&first, file, sizeof first);
  if (first.size != header->size) {
    if (header->rank == 0) { /* which every trace has */
      next.words[MPIDBG_WORD_AMOUNT] = first.size;
      depart(MPIDBG_DEPARTURE_RANKS, &(struct event){.shape.site = self.call->record->site,
                                                     .call = self.call->record->call});
    }
    return;
  }
  stop_call = stop_at;
  if (!read_shapes(decoder_of(file, bytes, NULL, 0)))
    return;
  struct shape_memory *memories = memory_allocate(2UL * shape_count * sizeof *memories);
  if (!memories || !read_matches(decoder_of(file, bytes, memories + shape_count, shape_count)))
    return;
  read_inferred_matches(path);
  decoder = decoder_of(file, bytes, memories, shape_count);
  advance();
}

static bool is_next(const struct event *event) {
  return event->shape.step == next.shape.step &&
         CALL_FAMILIES[event->call] == CALL_FAMILIES[next.call] &&
         event->words[MPIDBG_WORD_PEER] == next.words[MPIDBG_WORD_PEER] &&
         tag_of(event) == tag_of(&next) &&
         (event->shape.step != MPIDBG_STEP_PICK ||
          event->words[MPIDBG_WORD_AMOUNT] == next.words[MPIDBG_WORD_AMOUNT]);
}

void replay_follow(const struct event *event) {
  if (!is_next(event)) {
    depart(MPIDBG_DEPARTURE_EVENT, event);
    return;
  }
  replay_must_stop |= event->shape.step == MPIDBG_STEP_CALL && progress.calls == stop_call;
  advance();
}

bool replay_poll_finds(const struct event *poll) {
  static int64_t spare_since;
  if (idle_polls) {
    idle_polls--;
    return false;
  }
  if (is_next(poll))
    return true;
  int64_t now = nanoseconds(CLOCK_MONOTONIC);
  if (!spare_polls++)
    spare_since = now;
  if (spare_polls > SPARE_POLLS && now - spare_since > SPARE_SECONDS * INT64_C(1000000000))
    depart(MPIDBG_DEPARTURE_POLLS, poll);
  return false;
}

/* Negative if it is no peer. */
static int peer_of(const struct call *call, int world_rank) {
  int peer = call->comm ? peer_count(call) : 0;
  while (--peer >= 0 && comm_world_rank(call->comm, peer) != world_rank)
    continue;
  return peer;
}

bool replay_match(const struct call *call, int *source, int *tag) {
  if (!replay_is_on || (progress.wildcards + 1) * sizeof(struct match) > matches.bytes)
    return false;
  struct match match = ((struct match *)matches.data)[progress.wildcards];
  if (match.state == INFERRED)
    match.source = peer_of(call, match.source);
  else if (match.state == CANCELLED) /* it took nothing, and must not take another's message now */
    match = (struct match){CANCELLED, MAX(peer_of(call, header->rank), 0), UNUSED_TAG};
  if (match.state == UNKNOWN || match.source < 0)
    return false;
  *source = match.source;
  *tag = match.tag;
  return true;
}

int64_t replay_pick(void) {
  bool is_pick = replay_is_on && next.shape.step == MPIDBG_STEP_PICK;
  return is_pick ? (int64_t)next.words[MPIDBG_WORD_AMOUNT] : -1;
}

void replay_stop(void) {
  if (!replay_must_stop)
    return;
  replay_must_stop = false;
  if (!departure)
    debugger_tell(MPIDBG_EVENT_REACHED, stop_call);
  else if (!debugger_tell(MPIDBG_EVENT_DEPARTED, departure))
    debugger_hold();
}
