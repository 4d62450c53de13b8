// Writes a field by rows with parallel HDF5, in several ways, and reads it back by columns.
#include <hdf5.h>
#include <stdio.h>

enum { SIDE = 48 };

static int rank, size;

// This rank's band of rows (axis 0) or of columns (axis 1).
static void transfer(hid_t dataset, int axis, H5FD_mpio_xfer_t mode, double *band) {
  hsize_t start[] = {0, 0}, count[] = {SIDE, SIDE};
  count[axis] = SIDE / size;
  start[axis] = rank * count[axis];
  hid_t in_file = H5Dget_space(dataset), in_memory = H5Screate_simple(2, count, NULL), how = H5Pcreate(H5P_DATASET_XFER);
  H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
  H5Pset_dxpl_mpio(how, mode);
  if (axis == 0)
    H5Dwrite(dataset, H5T_NATIVE_DOUBLE, in_memory, in_file, how, band);
  else
    H5Dread(dataset, H5T_NATIVE_DOUBLE, in_memory, in_file, how, band);
  H5Pclose(how);
  H5Sclose(in_memory);
  H5Sclose(in_file);
}

static const struct {
  const char *name;
  H5FD_mpio_xfer_t mode;
  unsigned chunk;
  int is_compressed;
} WAYS[] = {
    {"independent", H5FD_MPIO_INDEPENDENT, 0, 0}, {"collective", H5FD_MPIO_COLLECTIVE, 0, 0},
    {"chunked", H5FD_MPIO_COLLECTIVE, 10, 0},     {"independent chunks", H5FD_MPIO_INDEPENDENT, 16, 0},
    {"compressed", H5FD_MPIO_COLLECTIVE, 20, 1},
};

static void write_field(hid_t file, int way) {
  hid_t space = H5Screate_simple(2, (hsize_t[]){SIDE, SIDE}, NULL), layout = H5Pcreate(H5P_DATASET_CREATE);
  if (WAYS[way].chunk)
    H5Pset_chunk(layout, 2, (hsize_t[]){WAYS[way].chunk, WAYS[way].chunk});
  if (WAYS[way].is_compressed)
    H5Pset_deflate(layout, 1);
  hid_t dataset = H5Dcreate2(file, WAYS[way].name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, layout, H5P_DEFAULT);
  double band[SIDE * SIDE];
  int cells = SIDE * SIDE / size;
  for (int i = 0; i < cells; i++)
    band[i] = way + rank * cells + i;
  transfer(dataset, 0, WAYS[way].mode, band);
  H5Dclose(dataset);
  H5Pclose(layout);
  H5Sclose(space);
}

static void read_field(hid_t file, int way) {
  hid_t dataset = H5Dopen2(file, WAYS[way].name, H5P_DEFAULT);
  double band[SIDE * SIDE] = {0};
  transfer(dataset, 1, WAYS[way].mode, band);
  H5Dclose(dataset);
  int width = SIDE / size, right = 0;
  for (int row = 0; row < SIDE; row++)
    for (int column = 0; column < width; column++)
      right += band[row * width + column] == way + row * SIDE + rank * width + column;
  MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0)
    printf("%s: %d of %d values are right\n", WAYS[way].name, right, SIDE * SIDE);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int ways = sizeof WAYS / sizeof *WAYS;
  hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  H5Pset_coll_metadata_write(access, 1);
  hid_t file = H5Fcreate("snapshots.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
  for (int way = 0; way < ways; way++)
    write_field(file, way);
  H5Fclose(file);
  file = H5Fopen("snapshots.h5", H5F_ACC_RDONLY, access);
  for (int way = 0; way < ways; way++)
    read_field(file, way);
  H5Fclose(file);
  H5Pclose(access);
  MPI_Finalize();
}
