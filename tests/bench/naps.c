// Makes ranks that wait in MPI sleep. Otherwise 64 of them would spin on a few cores, and the
// figures would be those of the scheduler.
#include <sched.h>
#include <unistd.h>

int sched_yield(void) { return usleep(10000); }
