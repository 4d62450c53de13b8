/* A program without MPI. Its argument says how it goes wrong. */
#include "gate.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static int *volatile nowhere;
static volatile long spins;

static void fault(void) {
  const char *token = getenv("API_TOKEN");
  *nowhere = token != NULL; // FAULT
}

static void *spin(void *unused) {
  for (;;)
    spins++; // SPIN
  return unused;
}

static void smash(const char *text) {
  char name[8];
  strcpy(name, text);
} // SMASH

static void wait_for_ever(int number) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  pthread_mutex_lock(&lock);
}

static char *label(const char *text) {
  char *copy = malloc(strlen(text)); // ALLOCATED
  return strcpy(copy, text);
}

int main(int argc, char **argv) {
  pthread_t thread;
  const char *how = argv[1];
  if (strcmp(how, "daemon") == 0) {
    if (daemon(1, 0) == 0)
      pass_gate("go");
    fault();
  } else if (strcmp(how, "threads") == 0) {
    pthread_create(&thread, NULL, spin, NULL);
    while (!spins)
      ;
    fault();
  } else if (strcmp(how, "smash") == 0) {
    smash(argv[2]);
  } else if (strcmp(how, "wedge") == 0) {
    signal(SIGABRT, wait_for_ever);
    char *volatile block = malloc(8);
    free(block);
    free(block); // TWICE
  } else if (strcmp(how, "freed") == 0) {
    free(label("results")); // FREED
  } else if (strcmp(how, "kept") == 0) {
    return label("results") == NULL;
  } else if (strcmp(how, "far") == 0) {
    char *block = calloc(10, 4); // FAR
    memset(block, 'x', 1 << 24);
  } else if (strcmp(how, "trap") == 0) {
    __builtin_trap(); // TRAP
  } else {
    fault();
  }
}
