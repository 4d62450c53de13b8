#include "offences.h"

#include "suspects.h"

void offence_add(struct judge *judge, enum mpidbg_offence offence, struct side one,
                 struct side other) {
  struct key key = {{(uint64_t)one.rank << 32 | one.action.site,
                     (uint64_t)other.rank << 32 | other.action.site, offence}};
  if (table_find(&judge->races, key))
    return;
  struct race *race = table_add(&judge->races, key);
  if (race)
    race->found = (struct mpidbg_race){.actions = {as_offence(one.action, offence), other.action},
                                       .ranks = {one.rank, other.rank}};
  else
    judge->unjudged++;
}
