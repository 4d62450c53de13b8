#include "record/clearance.h"

#include "heap/region.h"

bool clearance_init(struct clearance *clearance, const struct buffer_argument *argument) {
  if (!plans_are_on || !argument->plain || argument->faulty)
    return false;
  const struct region *region = region_of(argument->bounds.low);
  if (!region->witness.word ||
      !region_is_plain(region, argument->bounds.low, argument->bounds.high))
    return false;
  *clearance = (struct clearance){
      .memory = region->witness,
      .bounds = argument->bounds,
      .role = argument->role,
      .on_stack = region->kind == REGION_STACK,
  };
  return true;
}

void clearance_find_area(struct clearance *clearance, const struct buffer_argument *argument,
                         bool will_claim) {
  struct footprint footprint;
  if (argument_footprint(argument, &footprint))
    clearance->area = area_find(&footprint, datatype_private(argument->datatype)->serial,
                                argument->role, will_claim);
}

void clearance_deinit(struct clearance *clearance) {
  area_drop(clearance->area);
  *clearance = (struct clearance){0};
}
