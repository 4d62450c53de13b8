/* A library that ends the process when MPI calls it. */
#include <stdlib.h>

void give_up(void) { exit(7); }
