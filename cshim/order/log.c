#include "order/log.h"

#include "base/memory.h"
#include "comms/comm.h"
#include "mpi/events.h"

enum { CAPACITY = (1 << 16) + 1, SHAPE_BITS = 8 };
/* So that a short inner loop does not hide the period of the loop around it. */
enum { SHORTEST_STREAK = 32 };
enum { REMINDER_DISTANCE = 2048, DISTANCE_FOR_OBJECT = 16 };

struct action_log action_log;

static struct pool pool;
static uint32_t latest; /* an index */

struct object {
  uint32_t comm;
  struct mpidbg_action opening;
};

static struct scratch objects;
static size_t object_count;
static uint64_t reminded_at;
static int shared_count;

/* The search for a period, among the actions that are written out since number `first`. */
static struct {
  uint64_t first, period, streak;
  uint64_t proven_shape; /* at which the latest loop was found; it may be one inside another */
  uint64_t shapes[MPIDBG_LONGEST_PERIOD];
  uint64_t numbers[1 << SHAPE_BITS]; /* of the latest action with such a shape */
  struct prediction predictions[MPIDBG_LONGEST_PERIOD];
  bool is_armed; /* the predictions are made, but none has come true yet */
} loop;

void log_init(void) {
  pool_init(&pool, MPIDBG_TABLE_ACTIONS, sizeof(struct mpidbg_action), 0, CAPACITY);
}

static struct object *object_at(size_t position) {
  return (struct object *)objects.data + position;
}

/* NULL if there is no room at all. */
static struct mpidbg_action *store(const struct mpidbg_action *action) {
  bool has_room = latest + 1 < pool.table->used || pool_extend(&pool, 1);
  if (pool.table->used == 1)
    return NULL;
  latest = has_room ? latest + 1 : 1;
  struct mpidbg_action *slot = (struct mpidbg_action *)pool.records + latest;
  *slot = *action;
  atomic_thread_fence(memory_order_release);
  header->log.written++;
  atomic_thread_fence(memory_order_release);
  return slot;
}

static const struct mpidbg_action *stored(uint64_t number) {
  return (struct mpidbg_action *)pool.records + 1 + number % (pool.table->used - 1);
}

static void predict(uint64_t period) {
  for (uint64_t i = 0, first = header->log.written - period; i < period; i++) {
    const struct mpidbg_action *last = stored(first + i), *before = stored(first + i - period);
    loop.predictions[i] = (struct prediction){
        {0},
        *last,
        (int64_t)((uint64_t)last->offset - before->offset),
        (int64_t)((uint64_t)last->position - before->position),
        last->epoch - before->epoch,
        last->ticket - before->ticket,
        &loop.predictions[(i + 1) % period],
    };
    prediction_advance(&loop.predictions[i]);
  }
  loop.is_armed = true;
  loop.streak = 0;
}

static void seek_period(const struct mpidbg_action *action) {
  const uint64_t words[] = {action->kind, action->peer,    action->object,
                            action->site, action->content, action->length};
  uint64_t shape = hash_words(words, COUNT_OF(words)), number = header->log.written - 1;
  uint64_t *previous = &loop.numbers[shape >> (64 - SHAPE_BITS)];
  if (!loop.period || loop.shapes[(number - loop.period) % MPIDBG_LONGEST_PERIOD] != shape) {
    bool is_near = *previous >= loop.first && number - *previous <= MPIDBG_LONGEST_PERIOD;
    loop.period = is_near ? number - *previous : 0;
    loop.streak = 0;
  }
  *previous = number;
  loop.shapes[number % MPIDBG_LONGEST_PERIOD] = shape;
  uint64_t shortest = shape == loop.proven_shape ? 0 : SHORTEST_STREAK;
  if (loop.period && ++loop.streak >= MAX(loop.period, shortest) &&
      2 * loop.period < pool.table->used)
    predict(loop.period);
}

static void forget_period(void) {
  action_log.expected = NULL;
  loop.is_armed = false;
  loop.first = header->log.written;
  loop.period = 0;
}

static void begin_repeating(void) {
  loop.proven_shape = loop.shapes[(header->log.written - 1) % MPIDBG_LONGEST_PERIOD];
  struct mpidbg_action repeat = {.kind = MPIDBG_ACTION_REPEAT, .length = loop.period, .count = 1};
  action_log.repeats = &store(&repeat)->count;
  forget_period();
  prediction_advance(loop.predictions);
  action_log.expected = loop.predictions->next;
}

static void remind_of_objects(void) {
  for (size_t i = 0; i < object_count; i++)
    store(&object_at(i)->opening);
  reminded_at = header->log.written;
  forget_period();
}

static void set_flags(bool is_unsure) {
  action_log.flags = is_unsure || shared_count ? MPIDBG_IS_UNSURE : 0;
}

__attribute__((noinline)) void log_write(const struct mpidbg_action *action) {
  set_flags(false);
  if (loop.is_armed && action_is(action, &loop.predictions->action)) {
    begin_repeating();
    return;
  }
  action_log.expected = NULL;
  loop.is_armed = false;
  if (header->log.written - reminded_at > REMINDER_DISTANCE + DISTANCE_FOR_OBJECT * object_count)
    remind_of_objects();
  if (store(action))
    seek_period(action);
}

__attribute__((noinline)) void log_append_slowly(struct mpidbg_action action) {
  log_append(action);
}

void log_share_memory(int change) {
  shared_count += change;
  set_flags(true);
  forget_period();
}

void log_expect_source(bool is_missing) {
  set_flags(is_missing);
  if (is_missing) /* only log_write() takes the flag down again */
    forget_period();
}

void log_switch_on(void) {
  action_log.is_on = true;
  header->novelty += !action_log.starts++;
}

bool log_open(uint32_t comm, uint64_t object, int64_t unit, int64_t bytes) {
  const struct mpidbg_comm *made = comm_at(comm);
  if (level < MPIDBG_LEVEL_CHECK)
    return false;
  if (!made->identity || !scratch_reserve(&objects, (object_count + 1) * sizeof(struct object))) {
    header->log.skipped++;
    return false;
  }
  struct mpidbg_action opening = {.kind = MPIDBG_ACTION_OPEN,
                                  .object = object,
                                  .site = made->site,
                                  .call = made->call,
                                  .length = unit,
                                  .count = bytes};
  *object_at(object_count++) = (struct object){comm, opening};
  if (!action_log.is_on) {
    log_switch_on();
    log_unsure();
  }
  log_append_slowly(opening);
  /* The call that made it began before the log did. */
  struct mpidbg_action meeting = {.peer = MPIDBG_EVERY_RANK, .object = made->identity};
  meeting.count = made->size;
  for (meeting.kind = MPIDBG_ACTION_GIVE; meeting.kind <= MPIDBG_ACTION_TAKE; meeting.kind++)
    log_append_slowly(meeting);
  return true;
}

/* Its handle may come back for another. */
SUBSCRIBER(log, on_datatype_forgotten)(uint32_t datatype) {
  (void)datatype;
  for (size_t i = 0; action_log.expected && i < MPIDBG_LONGEST_PERIOD; i++)
    loop.predictions[i].key = (struct log_key){0};
}

SUBSCRIBER(log, on_comm_forgotten)(uint32_t comm) {
  for (size_t i = object_count; i--;) {
    if (object_at(i)->comm != comm)
      continue;
    uint64_t object = object_at(i)->opening.object;
    *object_at(i) = *object_at(--object_count);
    log_append_slowly((struct mpidbg_action){.kind = MPIDBG_ACTION_CLOSE, .object = object});
    if (!object_count)
      log_append_slowly((struct mpidbg_action){.kind = MPIDBG_ACTION_STOP});
    action_log.is_on = object_count > 0;
  }
}
