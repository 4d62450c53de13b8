#include "base/launcher.h"

#include "base/next_symbol.h"
#include "base/world.h"

#include <stdio.h>
#include <stdlib.h>

/* Every process asks, so the launcher is looked for only if the variables disagree. */
int launcher_rank(void) {
  static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
  const char *agreed = NULL;
  bool is_plain = !getenv("PMI_PORT");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const char *text = getenv(names[i]);
    is_plain &= !text || !agreed || strcmp(text, agreed) == 0;
    agreed = text ? text : agreed;
  }
  if (is_plain)
    return agreed ? (int)strtol(agreed, NULL, 10) : -1;
  struct world world;
  world_find(&world);
  return world.rank;
}

int launcher_size(void) {
  struct world world;
  world_find(&world);
  return world.rank >= 0 ? MAX(world.size, 1) : 1;
}

static struct world joined;

void launcher_join_world(const char *job_directory) {
  world_find(&joined);
  world_claim_rank(&joined, job_directory);
}

void launcher_world_name(char *text, size_t bytes) {
  struct world world = joined;
  if (!world.name[0])
    world_find(&world);
  snprintf(text, bytes, "%s", world.name);
}

bool launcher_looks_like_a_rank(void) {
  return next_symbol("PMPI_Init") || (launcher_rank() >= 0 && any_symbol("Py_GetVersion"));
}
