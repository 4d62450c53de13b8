// Five lines take turns on one channel, and one message in the middle is received as another type.
#include "scenarios.h"

static void take_turns(MPI_Datatype odd, int count) {
  int value = 0;
  for (int step = 0; rank == 0 && step < 10; step++) {
    MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
  }
  for (int turn = 0; rank == 1 && turn < 50; turn++) {
    float other_type;
    if (turn == 22)
      MPI_Recv(&other_type, count, odd, 0, 0, WORLD, MPI_STATUS_IGNORE); // ODD
    else
      MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  }
}

static void as_float(void) { take_turns(MPI_FLOAT, 1); }
static void as_bytes(void) { take_turns(MPI_BYTE, sizeof(float)); }

SCENARIO_MAIN(SCENARIO(as_float), SCENARIO(as_bytes))
