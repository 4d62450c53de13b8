#include "support.h"

#include <malloc.h>
#include <sched.h>
#include <sys/syscall.h>

_Atomic int wrong_results;

// A buffer that is freed in flight stays mapped, so that the planted bug is the only one.
__attribute__((constructor)) static void keep_freed_memory(void) {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

// A waiting rank spins inside MPI. Where jobs share a few cores, that would be most of a campaign's
// cost. So it yields, which MPICH 4.0 never does, and unless the program `spins` it soon naps.
static void after_poll(int found_work) {
  static _Thread_local unsigned idle;
  idle = found_work ? 0 : idle + 1;
  if (idle > 40 && !spins)
    usleep(idle < 2000 ? idle / 4 : 500);
  else if (idle % 4 == 3)
    syscall(SYS_sched_yield);
}

#ifdef MPICH
unsigned ucp_worker_progress(void *worker) {
  static unsigned (*_Atomic progress)(void *);
  if (!progress)
    progress = (unsigned (*)(void *))dlsym(RTLD_NEXT, "ucp_worker_progress");
  unsigned events = progress(worker);
  after_poll(events != 0);
  return events;
}
#else
// Open MPI's poll yields if it has found nothing.
static _Thread_local int has_yielded;

int sched_yield(void) {
  has_yielded = 1;
  after_poll(0);
  return 0;
}

int opal_progress(void) {
  static int (*_Atomic progress)(void);
  if (!progress)
    progress = (int (*)(void))dlsym(RTLD_NEXT, "opal_progress");
  has_yielded = 0;
  int events = progress();
  if (!has_yielded)
    after_poll(1);
  return events;
}
#endif

void require(int condition, int line) {
  if (!condition && !wrong_results++)
    printf("wrong result at line %d\n", line);
}

void free_owned(void *variable) { free(*(void **)variable); }

static size_t bytes_of(const struct layout *layout, int blocks) {
  long elements = layout->room * blocks;
  return elements ? (elements - 1) * layout->extent + layout->true_end : 0;
}

char *blank(const struct layout *layout, int blocks) {
  size_t bytes = bytes_of(layout, blocks);
  // NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): an empty message has an empty block
  return memset(malloc(bytes), 0x55, bytes);
}

char *filled(const struct layout *layout, int blocks, int key, int step) {
  char *buffer = blank(layout, blocks);
  for (int block = 0; block < blocks; block++) {
    unsigned state = key + block * step;
    for (long element = 0; element < layout->count; element++) {
      char *start = buffer + (block * layout->room + element) * layout->extent;
      for (long i = 0; i < layout->pieces; i++)
        for (int byte = 0; byte < layout->piece[i][1]; byte++) {
          state = state * 1664525 + 1013904223;
          start[layout->piece[i][0] + byte] = (char)(state >> 26); // never part of a NaN
        }
    }
  }
  return buffer;
}

int holds(const char *buffer, const struct layout *layout, int blocks, int key, int step) {
  char *expected = filled(layout, blocks, key, step);
  int same = memcmp(buffer, expected, bytes_of(layout, blocks)) == 0;
  free(expected);
  return same;
}

static int contribution(int rank, int key, int i) { return (rank * 37 + key + i) % 101; }

void *numbers(enum number type, int count, int rank, int key) {
  void *buffer = malloc(count * (type == INT || type == FLOAT ? sizeof(int) : sizeof(long)));
  for (int i = 0; i < count; i++) {
    int value = contribution(rank, key, i);
    if (type == INT)
      ((int *)buffer)[i] = value;
    else if (type == LONG)
      ((long *)buffer)[i] = value;
    else if (type == FLOAT)
      ((float *)buffer)[i] = (float)value;
    else
      ((double *)buffer)[i] = value;
  }
  return buffer;
}

static double number_at(const void *buffer, enum number type, int i) {
  if (type == INT)
    return ((const int *)buffer)[i];
  if (type == LONG)
    return (double)((const long *)buffer)[i];
  return type == FLOAT ? ((const float *)buffer)[i] : ((const double *)buffer)[i];
}

int is_reduced(const void *buffer, enum number type, int count, enum operation operation, int last, int key) {
  for (int i = 0; i < count; i++) {
    int expected = contribution(0, key, i);
    for (int rank = 1; rank <= last; rank++) {
      int value = contribution(rank, key, i);
      if (operation == SUM)
        expected += value;
      else if (operation == MAX ? value > expected : value < expected)
        expected = value;
    }
    if (number_at(buffer, type, i) != expected)
      return 0;
  }
  return 1;
}
