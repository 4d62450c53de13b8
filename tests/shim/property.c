/* Usage: properties NAME SEED */
#include "property.h"

#include "base/words.h"

#include <stdio.h>
#include <stdlib.h>

static struct {
  const char *name;
  void (*run)(void);
} properties[128];
static size_t property_count;
static uint64_t random_state;

void property_add(const char *name, void (*run)(void)) {
  CHECK(property_count < COUNT_OF(properties));
  properties[property_count].name = name;
  properties[property_count++].run = run;
}

void property_fail(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: false: %s\n", file, line, condition);
  exit(EXIT_FAILURE);
}

uint64_t random_word(void) { return hash_strong(0, random_state++); }

int64_t random_between(int64_t least, int64_t most) { return least + (int64_t)(random_word() % (uint64_t)(most - least + 1)); }

void open_state_file(void) {
  CHECK(state_file_open(".") == 0);
  words_init();
}

int main(int argc, char **argv) {
  for (size_t i = 0; argc == 3 && i < property_count; i++) {
    if (strcmp(properties[i].name, argv[1]) != 0)
      continue;
    random_state = strtoull(argv[2], NULL, 10) << 40;
    properties[i].run();
    return EXIT_SUCCESS;
  }
  fprintf(stderr, "usage: %s NAME SEED\n", argv[0]);
  return EXIT_FAILURE;
}
