// Reductions that ranks meet in opposite orders, and correct programs that look like that.
#include "scenarios.h"

static double mass = 1, energy = 1000, total_mass, total_energy;

static double sum(double own) {
  double total;
  MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  return total;
}

static void reduce_both(int mass_first) {
  if (mass_first)
    MPI_Allreduce(&mass, &total_mass, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  MPI_Allreduce(&energy, &total_energy, 1, MPI_DOUBLE, MPI_SUM, WORLD); // ENERGY
  if (!mass_first)
    MPI_Allreduce(&mass, &total_mass, 1, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void swapped_once(void) {
  long rounds = atol(getenv("ROUNDS"));
  for (long round = 0; round < rounds; round++)
    reduce_both(round != rounds - 2 || rank != 0);
}

static void swapped_wrappers(void) {
  for (int turn = 0; turn < 2; turn++) {
    if (turn == !rank)
      total_mass = sum(mass); // WRAPPED
    else
      total_energy = sum(energy);
  }
}

enum colour { RED, BLACK };

static void sweep(enum colour colour) { sum(colour); }
static void produce(void) { sum(mass); }
static void consume(void) { sum(mass); }

static void save(const double *field) {
  int ok = *field > 0, all_ok;
  MPI_Allreduce(&ok, &all_ok, 1, MPI_INT, MPI_MIN, WORLD);
}

static void tasks_in_either_order(void) {
  for (int turn = 0; turn < 2; turn++) {
    if ((turn + rank) % 2) {
      produce();
      save(&mass);
      sweep(RED);
      total_mass = sum(mass * 3);
    } else {
      consume();
      save(&energy);
      sweep(BLACK);
      sum(mass - mass);
    }
  }
}

static void correct(void) {
  double nothing = 0, other_mass;
  tasks_in_either_order();
  if (rank == 0) {
    MPI_Reduce(MPI_IN_PLACE, &mass, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    total_energy = sum(energy);
  } else {
    MPI_Reduce(&mass, NULL, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    MPI_Allreduce(&energy, &total_energy, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  }
  for (int owner = 0; owner < size; owner++) {
    if (owner == rank) {
      MPI_Reduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_MAX, owner, WORLD);
      MPI_Allreduce(&mass, &total_mass, 1, MPI_DOUBLE, MPI_MIN, WORLD);
      MPI_Allreduce(&mass, &total_energy, 1, MPI_DOUBLE, MPI_MAX, WORLD);
      total_mass = sum(mass * 2);
    } else {
      MPI_Reduce(&energy, &total_energy, 1, MPI_DOUBLE, MPI_MAX, owner, WORLD);
      MPI_Allreduce(&energy, &total_mass, 1, MPI_DOUBLE, MPI_MIN, WORLD);
      MPI_Allreduce(&nothing, &other_mass, 1, MPI_DOUBLE, MPI_MAX, WORLD);
      total_mass = sum(energy * 0);
    }
  }
#pragma GCC unroll 2
  for (int round = 0; round < 5; round++) {
    if ((round + rank) % 2) {
      total_mass = sum(mass + 1);
      total_energy = sum(energy + 1);
    } else {
      total_mass = sum(mass + 1);
      total_energy = sum(energy + 1);
    }
  }
}

SCENARIO_MAIN(SCENARIO(swapped_once), SCENARIO(swapped_wrappers), SCENARIO(correct))
