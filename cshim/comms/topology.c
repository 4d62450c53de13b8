#include "comms/topology.h"

#include "base/memory.h"
#include "base/state_file.h"

enum { MOST_AXES = 32 };

/* With as much room again behind them, for weights. */
static int *reserve_ranks(struct topology *topology) {
  size_t bytes = 2 * sizeof(int) * ((size_t)topology->sources + topology->destinations);
  return bytes && scratch_reserve(&topology->ranks, bytes) ? topology->ranks.data : NULL;
}

static void read_distributed_graph(struct topology *topology, MPI_Comm comm) {
  int weighted = 0;
  mpi.Dist_graph_neighbors_count(comm, &topology->sources, &topology->destinations, &weighted);
  int in = topology->sources, out = topology->destinations;
  int *ranks = reserve_ranks(topology);
  if (ranks) {
    int *weights = ranks + in + out;
    mpi.Dist_graph_neighbors(comm, in, ranks, weights, out, ranks + in, weights + in);
  }
}

static void read_graph(struct topology *topology, MPI_Comm comm, int rank) {
  mpi.Graph_neighbors_count(comm, rank, &topology->sources);
  int count = topology->destinations = topology->sources;
  int *ranks = reserve_ranks(topology);
  if (ranks) {
    mpi.Graph_neighbors(comm, rank, count, ranks);
    memcpy(ranks + count, ranks, count * sizeof *ranks);
  }
}

static struct mpidbg_grid shape_of(MPI_Comm comm, int axes) {
  struct mpidbg_grid grid = {0};
  int periods[MPIDBG_GRID_AXES], coordinates[MPIDBG_GRID_AXES];
  if (axes < 1 || axes > MPIDBG_GRID_AXES)
    return grid;
  mpi.Cart_get(comm, axes, grid.lengths, periods, coordinates);
  grid.axes = axes;
  for (int axis = 0; axis < axes; axis++)
    grid.periodic |= (uint32_t)(periods[axis] != 0) << axis;
  return grid;
}

static void read_grid(struct topology *topology, MPI_Comm comm) {
  int axes = 0;
  mpi.Cartdim_get(comm, &axes);
  topology->grid = shape_of(comm, axes);
  if (axes > MOST_AXES)
    note_gap(MPIDBG_GAP_AXES);
  int count = topology->destinations = topology->sources = 2 * MIN(axes, MOST_AXES);
  int *ranks = reserve_ranks(topology);
  for (int block = 0; block < count; block++) {
    int sides[2];
    mpi.Cart_shift(comm, block / 2, 1, &sides[0], &sides[1]);
    topology->absent |= (uint64_t)(sides[block % 2] == MPI_PROC_NULL) << block;
    if (ranks)
      ranks[block] = ranks[count + block] = sides[block % 2];
  }
}

struct topology topology_of(MPI_Comm comm, int rank) {
  struct topology topology = {0};
  int kind = MPI_UNDEFINED;
  mpi.Topo_test(comm, &kind);
  if (kind == MPI_DIST_GRAPH)
    read_distributed_graph(&topology, comm);
  else if (kind == MPI_GRAPH)
    read_graph(&topology, comm, rank);
  else if (kind == MPI_CART)
    read_grid(&topology, comm);
  return topology;
}
