#include "record/clearance.h"

#include "heap/region.h"

bool clearance_init(struct clearance *clearance, const struct buffer_argument *argument,
                    bool will_claim) {
  struct footprint footprint;
  if (!plans_are_on || !argument->plain || argument->faulty ||
      !argument_footprint(argument, &footprint))
    return false;
  const struct region *region = region_of(footprint.low);
  if (!region->witness.word || !region_is_plain(region, footprint.low, footprint.high))
    return false;
  *clearance = (struct clearance){
      .memory = region->witness,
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
