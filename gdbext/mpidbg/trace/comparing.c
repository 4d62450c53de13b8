/* Reads events, and walks through those of two runs side by side. */
#include "distance.h"

void open_cursor(struct cursor *cursor, const uint8_t *file, size_t bytes,
                 struct shape_memory *memories, const struct role *roles, uint32_t shapes) {
  *cursor = (struct cursor){decoder_of(file, bytes, memories, shapes), roles, 0, 0, 0};
}

/* The next wanted ones from that position on. Returns how many there were. */
size_t read_events(struct cursor *cursor, uint64_t first, struct event *events, size_t room) {
  size_t count = 0;
  while (count < room && advance_to_wanted(cursor))
    if (cursor->position >= first)
      events[count++] = event_at(cursor);
  return count;
}

/* The wanted ones up to that position, of any peer if `peer` is negative. */
uint64_t count_events(struct cursor *cursor, uint64_t last, int64_t peer) {
  uint64_t count = 0;
  while (advance_to_wanted(cursor) && cursor->position <= last)
    count += peer < 0 || words_of(cursor)[MPIDBG_WORD_PEER] == (uint64_t)peer;
  return count;
}

enum difference { NO_DIFFERENCE, ENDED, BEHAVIOUR, AMOUNT, CONTENTS };

struct parting {
  struct event a, b;
  struct event first_a, first_b; /* since which the calls have come from different places */
  double distance;
};

static bool have_data(const struct role *a, const struct role *b) {
  return a->marks & b->marks & MPIDBG_MARK_DATA;
}

static enum difference compare_events(const struct cursor *a, const struct cursor *b,
                                      double tolerance, double *error) {
  const struct role *role = role_of(a), *other = role_of(b);
  const uint64_t *x = words_of(a), *y = words_of(b);
  if (role->behaviour != other->behaviour || x[MPIDBG_WORD_PEER] != y[MPIDBG_WORD_PEER] ||
      (!(role->marks & MPIDBG_MARK_JOINS) && x[MPIDBG_WORD_TAG] != y[MPIDBG_WORD_TAG]))
    return BEHAVIOUR;
  if (role->is_ignored || other->is_ignored)
    return NO_DIFFERENCE;
  if (x[MPIDBG_WORD_AMOUNT] != y[MPIDBG_WORD_AMOUNT] ||
      (have_data(role, other) && (role->content != other->content || role->width != other->width)))
    return AMOUNT;
  *error = have_data(role, other) ? distance(role, x, y) : 0;
  return *error > tolerance ? CONTENTS : NO_DIFFERENCE;
}

/* Goes on to the next difference. */
enum difference compare(struct cursor *a, struct cursor *b, double tolerance,
                        struct parting *parting) {
  enum difference difference = NO_DIFFERENCE;
  parting->first_a.position = 0;
  while (!difference) {
    bool has_a = advance_to_wanted(a), has_b = advance_to_wanted(b);
    if (!has_a && !has_b)
      return NO_DIFFERENCE;
    difference = has_a && has_b ? compare_events(a, b, tolerance, &parting->distance) : ENDED;
    if (difference != ENDED && role_of(a)->place != role_of(b)->place) {
      if (!parting->first_a.position) {
        parting->first_a = event_at(a);
        parting->first_b = event_at(b);
      }
    } else if (!difference) {
      parting->first_a.position = 0;
    }
  }
  parting->a = event_at(a);
  parting->b = event_at(b);
  return difference;
}
