#include "record/clearance.h"

#include "base/options.h"
#include "heap/region.h"

static bool are_on;

void clearances_init(void) { are_on = !option_is_set(OPTION_NO_PLANS); }

bool clearances_are_on(void) { return are_on; }

bool clearance_init(struct clearance *clearance, const struct buffer_argument *argument,
                    bool will_claim) {
  struct footprint footprint;
  if (!are_on || !argument->plain || argument->faulty || !argument_footprint(argument, &footprint))
    return false;
  const struct region *region = region_of(footprint.low);
  struct witness memory = region_witness(region);
  if (!memory.word || !region_is_plain(region, footprint.low, footprint.high))
    return false;
  *clearance = (struct clearance){
      .memory = memory,
      .bounds = {footprint.low, footprint.high},
      .role = argument->role,
      .on_stack = region->kind == REGION_STACK,
      .area = area_find(&footprint, datatype_private(argument->datatype)->serial, argument->role,
                        will_claim),
  };
  return true;
}

void clearance_deinit(struct clearance *clearance) {
  area_drop(clearance->area);
  *clearance = (struct clearance){0};
}
