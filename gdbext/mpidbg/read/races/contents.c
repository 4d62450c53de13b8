#include "contents.h"

#include "types/excerpt.h"

enum { MOST_PARTS = 1 << 20 };

struct part {
  uint32_t link, next;
  unsigned char bytes[MPIDBG_EXCERPT_BYTES];
};

bool contents_init(struct judge *judge) {
  return slab_init(&judge->parts, sizeof(struct part), MOST_PARTS);
}

void contents_drop(struct judge *judge, uint32_t first) {
  while (first) {
    struct part *part = slab_at(&judge->parts, first);
    first = part->next;
    slab_give(&judge->parts, part);
  }
}

static void start_again(struct judge *judge, struct rank *rank) {
  contents_drop(judge, rank->first_part);
  rank->first_part = rank->part_count = 0;
}

void contents_replay(struct judge *judge, struct rank *rank, const struct mpidbg_action *action) {
  if (action->kind == MPIDBG_ACTION_BREAK)
    start_again(judge, rank);
  if (action->kind != MPIDBG_ACTION_EXCERPT)
    return;
  struct part *part = slab_take(&judge->parts);
  if (!part) { /* then the count is wrong, and none of it is used */
    judge->unjudged++;
    return;
  }
  part->next = 0;
  memcpy(part->bytes, (const char *)(action + 1) - sizeof part->bytes, sizeof part->bytes);
  uint32_t number = slab_number(&judge->parts, part);
  if (rank->part_count++)
    ((struct part *)slab_at(&judge->parts, rank->last_part))->next = number;
  else
    rank->first_part = number;
  rank->last_part = number;
}

static struct mpidbg_run run_of(const struct mpidbg_action *access) {
  return (struct mpidbg_run){access->offset, access->length, access->stride, access->count, 0};
}

uint32_t contents_take(struct judge *judge, struct rank *rank, const struct mpidbg_action *access) {
  uint32_t first = rank->first_part;
  if (first && access->access == MPIDBG_ACCESS_DATA &&
      rank->part_count == (excerpt_bytes(run_of(access)) - 1) / MPIDBG_EXCERPT_BYTES + 1) {
    rank->first_part = rank->part_count = 0;
    return first;
  }
  start_again(judge, rank);
  return 0;
}

/* Goes through the bytes of an excerpt. */
struct reader {
  struct excerpt excerpt;
  const struct part *part; /* NULL if they are in the access itself */
  const unsigned char *value;
  int64_t byte; /* of the file */
};

static bool begin(const struct judge *judge, const struct access *access, struct reader *reader) {
  const struct mpidbg_action *action = &access->action;
  *reader = (struct reader){.excerpt = excerpt_of(run_of(action))};
  if (access->excerpt) {
    reader->part = slab_at(&judge->parts, access->excerpt);
    reader->value = reader->part->bytes;
  } else if (action->count * action->length <= (int64_t)sizeof action->content &&
             !(action->flags & IS_MERGED)) {
    reader->value = (const unsigned char *)&action->content;
  }
  excerpt_next(&reader->excerpt);
  reader->byte = reader->excerpt.piece.low;
  return reader->value;
}

static bool advance(const struct judge *judge, struct reader *reader) {
  if (++reader->byte == reader->excerpt.piece.high) {
    if (!excerpt_next(&reader->excerpt))
      return false;
    reader->byte = reader->excerpt.piece.low;
  }
  reader->value++;
  if (reader->part && reader->value == reader->part->bytes + MPIDBG_EXCERPT_BYTES) {
    reader->part = slab_at(&judge->parts, reader->part->next);
    reader->value = reader->part->bytes;
  }
  return true;
}

enum likeness contents_compare(const struct judge *judge, const struct access *a,
                               const struct access *b) {
  const struct mpidbg_action *x = &a->action, *y = &b->action;
  struct reader one, other;
  if ((x->flags | y->flags) & MPIDBG_IS_UNREAD)
    return CONTENTS_UNKNOWN;
  if (!begin(judge, a, &one) || !begin(judge, b, &other))
    return CONTENTS_ALIKE;
  bool are_plain = x->count == 1 && y->count == 1, have_met = false;
  if (are_plain && x->offset == y->offset && x->length == y->length && x->content && y->content)
    return x->content == y->content ? CONTENTS_ALIKE : CONTENTS_DIFFER;
  do {
    if (one.byte == other.byte && *one.value != *other.value)
      return CONTENTS_DIFFER;
    have_met |= one.byte == other.byte;
  } while (advance(judge, one.byte < other.byte ? &one : &other));
  return have_met || !are_plain ? CONTENTS_ALIKE : CONTENTS_UNKNOWN;
}
