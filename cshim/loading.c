#include "loading.h"

bool mpi_is_bypassed;

void loading_init(void) {}
