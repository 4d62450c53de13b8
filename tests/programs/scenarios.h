/* A program made of named scenarios, of which the first argument picks one. */
#ifndef SCENARIOS_H
#define SCENARIOS_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define SCENARIO(function)                                                                                                                 \
  { #function, function }
#define EXPECT(condition) expect(condition, __LINE__)

struct scenario {
  const char *name;
  void (*run)(void);
};

static int rank, size, other;

static inline void expect(int condition, int line) {
  if (!condition) {
    printf("wrong result at line %d\n", line);
    exit(3);
  }
}

static inline int run_scenario(int argc, char **argv, const struct scenario *scenarios, size_t count) {
  int provided = 0;
  if (strstr(argv[1], "thread"))
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  else
    MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  other = size - 1 - rank;
  size_t chosen = 0;
  while (chosen < count && strcmp(scenarios[chosen].name, argv[1]) != 0)
    chosen++;
  EXPECT(chosen < count);
  scenarios[chosen].run();
  MPI_Finalize();
  return 0;
}

#define SCENARIO_MAIN(...)                                                                                                                 \
  int main(int argc, char **argv) {                                                                                                        \
    static const struct scenario scenarios[] = {__VA_ARGS__};                                                                              \
    return run_scenario(argc, argv, scenarios, sizeof scenarios / sizeof *scenarios);                                                      \
  }

#endif
