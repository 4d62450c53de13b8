#include "numbers/state.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/words.h"

#include <unistd.h>

static struct mpidbg_trapping early;
static struct map told;

unsigned seeks;
struct mpidbg_trapping *trapping = &early;

void numbers_publish(void) {
  header->trapping = early;
  header->trapping.seeks = seeks;
  trapping = &header->trapping;
}

bool numbers_can_record(void) {
  return trapping != &early && !self.locked && header->pid == getpid();
}

struct mpidbg_observation observation_of_number(enum mpidbg_observation_kind kind,
                                                struct number number) {
  return (struct mpidbg_observation){.kind = kind,
                                     .details.number_made = {.element = -1,
                                                             .mark = operation_mark(number),
                                                             .oddity = oddity_of(number),
                                                             .width = number.width}};
}

bool numbers_is_new(uint64_t key) {
  enum { MOST_KEYS = 1 << 16 };
  return !map_get(&told, key) && told.count < MOST_KEYS && map_put(&told, key, 1);
}

void numbers_report(struct mpidbg_observation *seen, const struct mpidbg_arithmetic *arithmetic) {
  struct mpidbg_number *number = &seen->details.number_made;
  if (!observation_has_room(seen->kind)) {
    note_gap(MPIDBG_GAP_NUMBERS);
    return;
  }
  number->nanoseconds = nanoseconds(CLOCK_REALTIME);
  number->arithmetic = arithmetic ? words_store(arithmetic, sizeof *arithmetic) : 0;
  observation_replace(0, seen);
}
