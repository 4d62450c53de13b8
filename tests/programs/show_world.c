/* Prints what the shim makes of the launcher above it. */
#include "base/process.c" // NOLINT(bugprone-suspicious-include)
#include "base/world.c"   // NOLINT(bugprone-suspicious-include)

int main(void) {
  struct world world;
  world_find(&world);
  printf("%d/%d %s\n", world.rank, world.size, world.name);
  return 0;
}
