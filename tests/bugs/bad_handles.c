/* Each scenario hands Open MPI something that is no object of its own, and it crashes. */
#include "scenarios.h"

static double values[16];

static void request(void) {
  MPI_Request requests[2] = {MPI_REQUEST_NULL, (MPI_Request)0x5f72635f69706d6f};
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); // request
}

static void datatype(void) {
  MPI_Bcast(values, 1, (MPI_Datatype)8, 0, WORLD); // datatype
}

static void communicator(void) {
  MPI_Barrier((MPI_Comm)8); // communicator
}

SCENARIO_MAIN(SCENARIO(request), SCENARIO(datatype), SCENARIO(communicator))
