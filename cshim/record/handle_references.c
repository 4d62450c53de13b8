#include "record/handle_references.h"

#include "base/map.h"
#include "base/memory.h"
#include "record/observation.h"
#include "record/plan.h"

enum { MOST_REFERENCES = 1 << 18, MOST_SEARCHED = 16 };
enum { CROWD = 16, PILE = 100, PILE_STEPS = 8, PUBLISHED_SHARE = 32 };

struct reference {
  uintptr_t variable;
  uint64_t ordinal; /* among those that its line has made */
  uint32_t line, next;
};

struct line {
  struct reference_origin latest;
  uint64_t first_progress;
  uint64_t made, live;
  uint64_t overwrites; /* of the variable that got the line's previous handle */
  uint64_t steps;      /* times that the program did something else between two of them */
  /* How many newer handles it had made when an old one was used: the two most, of two handles. */
  uint64_t longest_lag, second_lag;
  uint64_t oldest_used; /* the ordinal of the handle with the longest */
  uint32_t observation;
  bool had_plans_dropped;
  bool was_set_up; /* known only at the end */
  struct mpidbg_live_handles published;
};

uint32_t crowded_lines, piling_lines;

static struct scratch references, lines;
static uint32_t references_made, first_free, line_count;
static struct map line_by_site;

static struct reference *reference_at(uint32_t index) {
  return (struct reference *)references.data + index;
}

static struct line *line_at(uint32_t index) { return (struct line *)lines.data + index; }

static bool is_overwriting(const struct line *line) { return 2 * line->overwrites >= line->made; }

/* A table that is filled once has a place for each handle, or comes back to the old ones. */
static bool piles_up(const struct line *line) {
  return line->live >= PILE && !line->was_set_up && line->second_lag * PILE_STEPS < line->live &&
         (line->steps >= PILE_STEPS || is_overwriting(line));
}

/* The run has mostly come after the line's last handle. A line that has lost one in each of many
 * steps leaks even so. */
static bool was_set_up(const struct line *line, uint64_t progress) {
  int64_t during = (int64_t)(line->latest.progress - line->first_progress);
  return (int64_t)(progress - line->latest.progress) > MAX(during, PILE_STEPS) &&
         !(line->steps >= PILE_STEPS && is_overwriting(line));
}

static RARE void publish(struct line *line) {
  piling_lines += piles_up(line) - line->published.piles_up;
  line->published =
      (struct mpidbg_live_handles){line->latest.kind, piles_up(line), line->live, line->made};
  struct mpidbg_observation seen = {
      .kind = MPIDBG_OBSERVED_LIVE_HANDLES,
      .site = line->latest.site,
      .posted = {.call = line->latest.call, .site = line->latest.site},
      .details.live_handles = line->published,
  };
  if (line->observation || observation_has_room(MPIDBG_OBSERVED_LIVE_HANDLES))
    line->observation = observation_replace(line->observation, &seen);
  else
    note_gap(MPIDBG_GAP_HANDLES);
}

static void keep_published(struct line *line) {
  uint64_t shown = line->published.live;
  uint64_t change = MAX(line->live, shown) - MIN(line->live, shown);
  bool piles = piles_up(line);
  if (piles != (bool)line->published.piles_up || (piles && change > shown / PUBLISHED_SHARE))
    publish(line);
}

static uint32_t line_for(const struct reference_origin *origin) {
  uint64_t key = (uint64_t)origin->site << 32 | (uint64_t)origin->call << 16 | origin->kind;
  uint32_t index = map_get(&line_by_site, key);
  if (index || !scratch_reserve(&lines, (line_count + 2) * sizeof(struct line)) ||
      !map_put(&line_by_site, key, line_count + 1))
    return index;
  *line_at(++line_count) =
      (struct line){.latest.progress = origin->progress, .first_progress = origin->progress};
  return line_count;
}

static uint32_t take_reference(void) {
  uint32_t index = first_free;
  if (index)
    first_free = reference_at(index)->next;
  else if (references_made < MOST_REFERENCES &&
           scratch_reserve(&references, (references_made + 2) * sizeof(struct reference)))
    index = ++references_made;
  return index;
}

bool references_add(uint32_t *list, const struct reference_origin *origin) {
  uint32_t number = line_for(origin), index = number ? take_reference() : 0;
  if (!index)
    return false;
  struct line *line = line_at(number);
  line->overwrites += origin->variable == line->latest.variable;
  line->steps += origin->progress != line->latest.progress;
  line->latest = *origin;
  crowded_lines += ++line->live == CROWD;
  *reference_at(index) = (struct reference){origin->variable, ++line->made, number, *list};
  *list = index;
  if (!line->had_plans_dropped && piles_up(line)) {
    line->had_plans_dropped = true;
    plans_drop_all(); /* or a return to the old handles would pass unseen */
  }
  keep_published(line);
  return true;
}

void references_drop(uint32_t *list, uintptr_t variable) {
  uint32_t *link = list;
  for (unsigned searched = 0; *link && reference_at(*link)->variable != variable; searched++) {
    if (searched == MOST_SEARCHED)
      break;
    link = &reference_at(*link)->next;
  }
  if (!*link || reference_at(*link)->variable != variable)
    link = list;
  uint32_t index = *link;
  struct line *line = line_at(reference_at(index)->line);
  *link = reference_at(index)->next;
  reference_at(index)->next = first_free;
  first_free = index;
  crowded_lines -= line->live-- == CROWD;
  keep_published(line);
}

void references_note_use(uint32_t list) {
  const struct reference *reference = reference_at(list);
  struct line *line = line_at(reference->line);
  uint64_t lag = line->made - reference->ordinal;
  if (lag <= line->second_lag)
    return;
  if (reference->ordinal != line->oldest_used)
    line->second_lag = MIN(lag, line->longest_lag);
  if (lag > line->longest_lag) {
    line->longest_lag = lag;
    line->oldest_used = reference->ordinal;
  }
  keep_published(line);
}

void references_publish(bool all, uint64_t progress) {
  for (uint32_t index = 1; index <= line_count; index++) {
    struct line *line = line_at(index);
    line->was_set_up = was_set_up(line, progress);
    if ((all && line->live) || piles_up(line)) {
      publish(line);
    } else if (line->observation) { /* readers take any that they find at the end for a leak */
      struct mpidbg_observation none = {.kind = MPIDBG_OBSERVED_LIVE_HANDLES};
      observation_replace(line->observation, &none);
    }
  }
}
