#include "mpi/parameters.h"

#include "mpi/binding.h"

#include <stdio.h>

const struct parameters call_parameters[CALL_COUNT] = {
#include "parameter_table.h"
};

static const char names[] = CALL_NAMES " ";

void call_name(unsigned id, char name[CALL_NAME_BYTES]) {
  const char *start = names;
  while (id--)
    start = strchr(start, ' ') + 1;
  snprintf(name, CALL_NAME_BYTES, "%.*s", (int)strcspn(start, " "), start);
}

unsigned call_number(const char *name) {
  size_t length = strlen(name);
  const char *start = names;
  for (unsigned id = 0; id < CALL_COUNT; id++, start = strchr(start, ' ') + 1)
    if (strncmp(start, name, length) == 0 && start[length] == ' ')
      return id;
  return CALL_NONE;
}
