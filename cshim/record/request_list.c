#include "record/request_list.h"

#include "mpi/events.h"

/* What tells that a place in the array has not changed. */
struct seen {
  MPI_Request handle;
  const witness_word *class_word;
  uint64_t class;
};

struct request_list {
  struct request_set set;
  const MPI_Request *newcomer; /* the array of the latest call, if that was not the list's */
  int room, known;
  int first;      /* no known request comes before it */
  bool is_unsure; /* it has to be made anew: it has a handle twice, say, or an unknown one */
  bool has_unknown, has_proxy;
  struct scratch seen, given, copy, statuses;
};

static const uint64_t no_class;

static struct seen *seen_at(const struct request_list *list, long position) {
  return (struct seen *)list->seen.data + position;
}

static inline bool is_unchanged(const struct seen *seen, MPI_Request handle) {
#ifdef OPEN_MPI
  return handle == seen->handle && *seen->class_word == seen->class;
#else
  return handle == seen->handle;
#endif
}

static void clear(struct request_list *list, long position) {
  *seen_at(list, position) = (struct seen){mpi.request_null, &no_class, 0};
  list->set.given[position].request = NULL;
  list->set.copy[position] = mpi.request_null;
}

static void unlist(struct request_list *list, long position) {
  struct given *given = &list->set.given[position];
  struct request_private *request = still_there(given);
  if (request && request->record->listed_by == self.index)
    request->record->listed_by = 0;
  list->known -= given->request != NULL;
  clear(list, position);
}

static void enlist(struct request_list *list, int position, MPI_Request handle) {
  struct seen *seen = seen_at(list, position);
  seen->handle = handle;
  struct mpidbg_request *record = look_up_one(&list->set.given[position], &handle);
  list->set.copy[position] = handle;
  list->has_proxy |= handle != seen->handle;
  if (!record) {
    list->is_unsure = list->has_unknown = true;
    return;
  }
  if (record->listed_by == self.index)
    list->is_unsure = true;
  else
    request_leave_list(record);
  record->listed_by = self.index;
  if (record->awaited_by == self.index) /* by a call that it has jumped out of */
    record->awaited_by = 0;
  list->known++;
  list->first = MIN(list->first, position);
  if (level >= MPIDBG_LEVEL_CHECK && record->object_class) {
    seen->class_word = object_witness(record->handle, 0).word;
    seen->class = record->object_class;
  }
}

static void shorten(struct request_list *list, int count) {
  while (list->set.count > count)
    unlist(list, --list->set.count);
}

static void empty(struct request_list *list) {
  shorten(list, 0);
  list->has_proxy = list->has_unknown = list->is_unsure = false;
  request_list_is_stale[self.index] = false;
}

static bool reserve(struct request_list *list, size_t count) {
  struct request_set *set = &list->set;
  bool has_room = scratch_reserve(&list->seen, count * sizeof(struct seen)) &&
                  scratch_reserve(&list->given, count * sizeof(struct given)) &&
                  scratch_reserve(&list->copy, count * sizeof(MPI_Request)) &&
                  scratch_reserve(&list->statuses, count * sizeof(MPI_Status));
  set->given = list->given.data;
  set->copy = list->copy.data;
  set->spare_statuses = list->statuses.data;
  list->room = has_room ? (int)count : list->room;
  return has_room;
}

static inline bool is_trusted(const struct request_list *list) {
  return !(list->is_unsure | request_list_is_stale[self.index]);
}

/* The first place from which it may have changed. */
static inline int unchanged_part(const struct request_list *list, int count,
                                 const MPI_Request *handles) {
  const struct seen *seen = seen_at(list, 0);
  long same = 0;
#pragma GCC unroll 4
  for (long shorter = MIN(count, list->set.count); same < shorter; same++)
    if (UNLIKELY(!is_unchanged(&seen[same], handles[same])))
      break;
  return (int)same;
}

/* A handle may have moved, so all that have changed are taken off before any is put on. */
static __attribute__((noinline, flatten)) void update(struct request_list *list, int first,
                                                      int count, const MPI_Request *handles) {
  if (UNLIKELY(!is_trusted(list))) {
    empty(list);
    first = 0;
  }
  shorten(list, count);
  int end = list->set.count < count ? count : first;
  for (int i = first; i < list->set.count; i++)
    if (!is_unchanged(seen_at(list, i), handles[i])) {
      unlist(list, i);
      end = MAX(end, i + 1);
    }
  while (list->set.count < count)
    clear(list, list->set.count++);
  for (int i = first; i < end; i++)
    if (handles[i] != seen_at(list, i)->handle)
      enlist(list, i, handles[i]);
}

static RARE struct request_list *list_with_room(int count) {
  if (!self.index || !plans_are_on ||
      (!self.list && !(self.list = memory_allocate(sizeof *self.list))))
    return NULL;
  self.list->set.outermost = self.list->set.receives = true;
  return reserve(self.list, count) ? self.list : NULL;
}

static FAST_WRAPPER struct request_set *begin_unlisted(struct request_set *own, struct call *call,
                                                       unsigned id, unsigned traits, int count,
                                                       const MPI_Request *handles) {
  request_set_begin(own, call, id, traits, count, handles);
  if (own->outermost && self.list) /* the record of a poll that repeats this one lacks the list */
    self.list->set.id = CALL_NONE;
  return own;
}

static inline void take_over(struct request_list *list, struct call *call, unsigned id,
                             const MPI_Request *handles) {
  struct request_set *set = &list->set;
  set->call = call;
  set->id = id;
  set->program = (MPI_Request *)handles;
  set->handles = list->has_proxy ? set->copy : set->program;
  self.record->awaits_list = true;
}

static inline void describe(struct request_list *list, struct mpidbg_call *record) {
  while (list->known && !list->set.given[list->first].request)
    list->first++;
  record->request = list->known ? list->set.given[list->first].number : 0;
  record->request_count = list->known;
  record->arguments.unknown_requests = list->has_unknown;
}

/* Arrays that take turns would only push each other out, so a new one has to come twice in a row.
 */
static inline bool is_worth_listing(struct request_list *list, const MPI_Request *handles) {
  bool is_worth = handles == list->set.program || handles == list->newcomer;
  list->newcomer = is_worth ? NULL : handles;
  return is_worth;
}

static FAST_WRAPPER struct request_set *begin_anew(struct request_set *own, struct call *call,
                                                   unsigned id, unsigned traits, int count,
                                                   const MPI_Request *handles) {
  struct request_list *list = self.list;
  if (UNLIKELY(!handles || count <= 0 || self.call || self.locked) ||
      (UNLIKELY(!list || count > list->room) && !(list = list_with_room(count))) ||
      !is_worth_listing(list, handles) || !call_open(call))
    return begin_unlisted(own, call, id, traits, count, handles);
  call_begin(call, id, traits);
  int same = is_trusted(list) ? unchanged_part(list, count, handles) : 0;
  if (same != count || count != list->set.count)
    update(list, same, count, handles);
  describe(list, call->record);
  take_over(list, call, id, handles);
  call_forward(call);
  return &list->set;
}

struct request_set *request_list_begin(struct request_set *own, struct call *call, unsigned id,
                                       unsigned traits, int count, const MPI_Request *handles) {
  struct request_list *list = self.list;
  if (!(traits & CALL_POLLS) || !call_repeats_poll(call, id) || UNLIKELY(!list || !handles) ||
      list->set.count != count || list->set.id != id || !is_trusted(list) ||
      unchanged_part(list, count, handles) != count)
    return begin_anew(own, call, id, traits, count, handles);
  call_repeat_poll(call);
  take_over(list, call, id, handles);
  return &list->set;
}

static FAST_WRAPPER int end_unlisted(struct request_set *set, int result, int chosen,
                                     const int *positions) {
  return request_set_end(set, result, complete, chosen, positions);
}

static FAST_WRAPPER int end_with_news(struct request_list *list, int result, int chosen,
                                      const int *positions) {
  struct request_set *set = &list->set;
  change_begin();
  bool was_stale = request_list_is_stale[self.index];
  for (int i = 0; i < (chosen == ALL ? set->count : chosen); i++) {
    unsigned position = chosen == ALL ? i : positions[i];
    if (position >= (unsigned)set->count)
      continue;
    finish(set, position, i);
    if (set->handles[position] == mpi.request_null)
      unlist(list, position);
  }
  request_list_is_stale[self.index] = was_stale;
  if (UNLIKELY(result != MPI_SUCCESS)) {
    settle(set, result);
    list->is_unsure = true;
  }
  self.record->awaits_list = false;
  call_leave(set->call, call_outcome(result, true));
  change_end();
  return result;
}

int request_list_end(struct request_set *set, int result, int chosen, const int *positions) {
  if (UNLIKELY(set != (struct request_set *)self.list))
    return end_unlisted(set, result, chosen, positions);
  if (result || chosen || !(set->call->traits & CALL_POLLS))
    return end_with_news(self.list, result, chosen, positions);
  self.record->awaits_list = false;
  call_leave(set->call, MPIDBG_CALL_EMPTY);
  return result;
}

/* Nothing is known of these any more, until they are given to another call. */
SUBSCRIBER(request_list, on_call_abandoned)(void) {
  struct request_list *list = self.list;
  if (!self.record->awaits_list)
    return;
  for (int i = 0; i < list->set.count; i++)
    if (still_there(&list->set.given[i]))
      list->set.given[i].request->record->awaited_by = self.index;
  empty(list);
  self.record->awaits_list = false;
}

SUBSCRIBER(request_list, on_thread_ended)(void) {
  struct request_list *list = self.list;
  if (!list)
    return;
  request_list_on_call_abandoned(); /* it may have been cancelled */
  empty(list);
  struct scratch *arrays[] = {&list->seen, &list->given, &list->copy, &list->statuses};
  for (size_t i = 0; i < COUNT_OF(arrays); i++)
    scratch_release(arrays[i]);
  memory_release(list, sizeof *list);
  self.list = NULL;
}
