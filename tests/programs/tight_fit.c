/* Correct. Prints how much address space and data it has at its fullest, in KiB, or fails for lack
 * of them. The arguments: threads, MiB in small blocks, MiB in large ones, and optionally the two
 * limits, in KiB, which it sets for itself after MPI_Init. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { SMALL = 1000, LARGE = 16 << 20, STACK = 1 << 18, REQUESTS = 1000 };

static pthread_barrier_t all;
static void *volatile kept;

static long number(const char *text) { return strtol(text, NULL, 10); }

static void need(int condition) {
  if (!condition)
    _Exit(3);
}

static void *stay(void *unused) {
  pthread_barrier_wait(&all);
  return unused;
}

static void allocate(long mebibytes, long each) {
  for (long i = 0; i < (mebibytes << 20) / each; i++)
    need((kept = malloc(each)) != NULL);
}

static void limit(int resource, const char *kibibytes) {
  rlim_t bytes = number(kibibytes) << 10;
  need(setrlimit(resource, &(struct rlimit){bytes, bytes}) == 0);
}

static void print_use(void) {
  char line[256];
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status))
    if (strstr(line, "VmSize:") || strstr(line, "VmData:"))
      printf("%ld\n", number(strchr(line, ':') + 1));
  need(status && fclose(status) == 0);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  if (argc > 5) {
    limit(RLIMIT_AS, argv[4]);
    limit(RLIMIT_DATA, argv[5]);
  }
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, STACK);
  pthread_barrier_init(&all, NULL, number(argv[1]) + 1);
  for (long i = 0; i < number(argv[1]); i++)
    need(pthread_create(&(pthread_t){0}, &small, stay, NULL) == 0);
  allocate(number(argv[2]), SMALL);
  allocate(number(argv[3]), LARGE);
  static MPI_Request requests[REQUESTS];
  static int values[REQUESTS];
  for (int i = 0; i < REQUESTS; i++)
    MPI_Irecv(&values[i], 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i]);
  for (int i = 0; i < REQUESTS; i++)
    MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
  print_use();
  pthread_barrier_wait(&all);
  return MPI_Finalize();
}
