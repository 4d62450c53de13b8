/* Writes over Open MPI's own structures, on two ranks. Rank 0 is the victim. Each scenario then
 * waits for good, or crashes; with HOLD_CRASH set, it waits in the handler of the signal. */
#include "gate.h"
#include "scenarios.h"
#include <signal.h>
#include <stdint.h>

#define TEXT 0x2f305f35 /* "5_0/" */

static int value, values[2];

static void wait_for_good(void) {
  say_ready();
  for (;;)
    pause();
}

static void on_fault(int number) {
  (void)number;
  puts("crashed");
  wait_for_good();
}

static void overwrite(void *address, int64_t with) {
  if (getenv("HOLD_CRASH"))
    signal(SIGSEGV, on_fault);
  printf("damaged %p\n", address);
  fflush(stdout);
  *(volatile int64_t *)address = with;
}

/* The mapping whose name has that part and that ending. */
static char *mapping(const char *part, const char *ending, char **end) {
  char line[1024], *start = NULL;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (!start && fgets(line, sizeof line, maps))
    if (strstr(line, part) && strstr(line, ending))
      sscanf(line, "%p-%p", (void **)&start, (void **)end);
  fclose(maps);
  EXPECT(start != NULL);
  return start + (strstr(line, "vader_segment") ? 8 : 0);
}

/* A segment starts with its owner's FIFO: the head, and then the tail. */
static int64_t *fifo_of(int owner) {
  char *end;
  return (int64_t *)mapping("_segment.", owner ? ".1\n" : ".0\n", &end);
}

static int64_t *link_in(int64_t fragment) { return (int64_t *)((char *)fifo_of(fragment >> 32) + (uint32_t)fragment); }

/* Returns on rank 0, with three messages in its FIFO. */
static int64_t *filled_fifo(void) {
  if (rank == 0) {
    fclose(fopen("asleep", "w"));
    pass_gate("sent");
    return fifo_of(0);
  }
  MPI_Request request;
  pass_gate("asleep");
  for (int tag = 0; tag < 3; tag++)
    MPI_Isend(&value, 1, MPI_INT, 0, tag, WORLD, &request);
  fclose(fopen("sent", "w"));
  wait_for_good();
  return NULL;
}

static void fifo_link(void) {
  overwrite(link_in(filled_fifo()[0]), TEXT);
  wait_for_good();
}

static void fifo_cycle(void) {
  int64_t *fifo = filled_fifo();
  overwrite(link_in(fifo[1]), fifo[0]);
  wait_for_good();
}

static MPI_Request receive(MPI_Datatype type) {
  MPI_Request request;
  if (rank)
    wait_for_good();
  MPI_Irecv(values, 1, type, 1, 0, WORLD, &request); // POSTED
  return request;
}

static void request_class(void) {
  overwrite((void *)(intptr_t)receive(MPI_INT), TEXT);
  wait_for_good();
}

static void request_waited_for(void) {
  MPI_Request request = receive(MPI_INT);
  overwrite((void *)(intptr_t)request, TEXT);
  MPI_Test(&request, &value, MPI_STATUS_IGNORE); // TESTED
  MPI_Abort(WORLD, 1);
}

static void request_link(void) {
  overwrite((char *)(intptr_t)receive(MPI_INT) + 16, TEXT);
  wait_for_good();
}

static void datatype_class(void) {
  MPI_Datatype pair;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  receive(pair);
  overwrite((void *)(intptr_t)pair, TEXT);
  wait_for_good();
}

/* Releasing an object reads its class, for the destructors. */
static void crash_in_release(void) {
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy); // MADE
  if (rank)
    wait_for_good();
  overwrite((void *)(intptr_t)copy, TEXT);
  MPI_Comm_free(&copy); // RELEASED
}

static void scatter_from_rank_1(void) {
  MPI_Scatter(values, 1, MPI_INT, &value, 1, MPI_INT, 1, WORLD); // SCATTERED
}

/* The root follows the old tail, to link its fragment after it. */
static void crash_on_fifo_tail(void) {
  if (rank == 0) {
    fclose(fopen("asleep", "w"));
    wait_for_good();
  }
  pass_gate("asleep");
  overwrite(&fifo_of(0)[1], (int64_t)TEXT << 32);
  scatter_from_rank_1();
}

/* The root's endpoint has the address of its peer's segment twice; the second is for the FIFO. */
static void crash_on_fifo_pointer(void) {
  if (rank == 0)
    wait_for_good();
  int64_t *end, fifo = (int64_t)fifo_of(0);
  int64_t *word = (int64_t *)mapping("[heap]", "\n", (char **)&end);
  while (word + 2 < end && (word[0] != fifo || word[1] != fifo))
    word++;
  overwrite(&word[1], TEXT);
  scatter_from_rank_1();
}

/* Nothing is damaged, but rank 0 can no longer tell whose these two messages are. */
static void freed_comm(void) {
  MPI_Comm reversed;
  MPI_Request request;
  MPI_Comm_split(WORLD, 0, other, &reversed);
  MPI_Comm_set_name(reversed, "reversed");
  if (rank == 0) {
    MPI_Comm_free(&reversed);
    MPI_Sendrecv(NULL, 0, MPI_INT, 1, 0, NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    fclose(fopen("asleep", "w"));
  } else {
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(&value, 1, MPI_INT, 1, 1, reversed, &request);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    pass_gate("asleep");
    MPI_Isend(&value, 1, MPI_INT, 1, 2, reversed, &request);
  }
  wait_for_good();
}

SCENARIO_MAIN(SCENARIO(fifo_link), SCENARIO(fifo_cycle), SCENARIO(request_class), SCENARIO(request_waited_for), SCENARIO(request_link),
              SCENARIO(datatype_class), SCENARIO(crash_in_release), SCENARIO(crash_on_fifo_tail), SCENARIO(crash_on_fifo_pointer),
              SCENARIO(freed_comm))
