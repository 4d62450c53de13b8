// NaNs and infinities that get out. A comment gives words that the line's finding must have.
#include "scenarios.h"

#include <math.h>

enum { CELLS = 1000 };

static volatile double zero = 0, minus_one = -1, large = 1e300;
static volatile double dropped;

static double summed(double mine) {
  double total = 0;
  MPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  return total;
}

static void exchange(void *out, int count, MPI_Datatype type) {
  static _Alignas(double) char in[CELLS * sizeof(double)];
  MPI_Request requests[2];
  MPI_Irecv(in, count, type, other, 0, WORLD, &requests[0]);
  MPI_Isend(out, count, type, other, 0, WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void be_harmless(int turns) {
  for (int turn = 0; turn < turns; turn++)
    dropped = zero / zero; // harmless
  dropped = 0;
}

__attribute__((noinline)) static double mean_of(double total, int count) {
  return total / count; // mean: invalid operation: 0 / 0
}

static void in_a_vector(void) {
  static double mass[CELLS], volume[CELLS], density[CELLS];
  for (int i = 0; i < CELLS; i++)
    mass[i] = volume[i] = i == 617 ? zero : 2;
  for (int i = 0; i < CELLS; i++)
    density[i] = mass[i] / volume[i]; // vector: element 617 of 1,000
  exchange(density, CELLS, MPI_DOUBLE);
}

static void in_floats(void) {
  float speeds[8] = {0};
  speeds[5] = sqrtf((float)minus_one); // floats: element 5 of 8
  exchange(speeds, 8, MPI_FLOAT);
}

static void in_libm(void) {
  double cosine = 1 + 1e-9 - minus_one;
  summed(acos(cosine));               // acos: acos()
  summed(log(minus_one) / log(10.0)); // log: log()
  summed(pow(minus_one, 0.5));        // pow: pow()
}

static void in_a_team(void) {
  static double ratios[CELLS];
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < CELLS; i++)
    ratios[i] = zero / (i == CELLS - 1 ? zero : 1); // team: element 999
  exchange(ratios, CELLS, MPI_DOUBLE);
}

static void in_a_struct(void) {
  struct particle {
    int id;
    double charge;
  } particle = {0};
  particle.charge = zero * INFINITY; // packed: invalid operation
  exchange(&particle, sizeof particle, MPI_BYTE);
}

static void many(void) {
  be_harmless(20);
  summed(mean_of(zero, rank != 1));
  in_a_vector();
  in_floats();
  in_libm();
  in_a_team();
  in_a_struct();
  printf("%f\n", sqrt(minus_one)); // printed: and was printed
}

static void infinity(void) {
  dropped = 1 / zero;
  double energy = large;
  if (rank == 1)
    energy *= large; // overflow
  double total = summed(energy);
  summed(total - summed(energy));
}

static void after_a_million_calls(void) {
  double one = 1, copy = 0;
  for (int turn = 0; turn < 1000000; turn++) {
    be_harmless(turn % 1000 == 0);
    MPI_Allreduce(&one, &copy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
  }
  summed(log(minus_one)); // late
}

static void behind_a_flood(void) {
  be_harmless(50000);
  summed(log(minus_one)); // hidden
}

static void between_calls(void) {
  summed(1);
  double mine = zero / (rank == 1 ? zero : 1);
  MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_DOUBLE, MPI_SUM, WORLD); // reached
  summed(mine);
}

SCENARIO_MAIN(SCENARIO(many), SCENARIO(infinity), SCENARIO(after_a_million_calls), SCENARIO(behind_a_flood), SCENARIO(between_calls))
