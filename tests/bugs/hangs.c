/* Each scenario hangs for good. The comment on its guilty line gives the kind and the ranks. */
#include "scenarios.h"
#include <pthread.h>
#include <unistd.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(name) MPI_##name##_init
#else
#include <mpi-ext.h>
#define PERSISTENT(name) MPIX_##name##_init
#endif

static int value, large[1 << 16];

static void receive(int source, int tag, MPI_Comm comm) { MPI_Recv(&value, 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE); }

static void pair_with_bystanders(void) {
  if (rank < 2)
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); // pair_with_bystanders deadlock 4
  MPI_Barrier(WORLD);
}

static void large_sends(void) {
  MPI_Send(large, 1 << 16, MPI_INT, (rank + 1) % size, 0, WORLD); // large_sends deadlock 3
  receive(MPI_ANY_SOURCE, 0, WORLD);
}

static void wrong_comm(void) {
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_set_name(copy, "copy");
  if (rank == 0)
    MPI_Send(&value, 1, MPI_INT, 1, 0, copy);
  else
    MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); // wrong_comm deadlock 2
}

static void wrong_comm_and_so_wrong_peer(void) {
  MPI_Comm half;
  MPI_Comm_split(WORLD, rank / 2, rank, &half);
  if (rank == 2)
    MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD); // wrong_comm_and_so_wrong_peer deadlock 4
  if (rank == 3)
    MPI_Recv(&value, 1, MPI_INT, 0, 0, half, MPI_STATUS_IGNORE);
}

static void wrong_comm_and_so_wrong_source(void) {
  MPI_Comm half;
  MPI_Comm_split(WORLD, rank / 2, rank, &half);
  if (rank == 2)
    MPI_Send(&value, 1, MPI_INT, 1, 0, half); // wrong_comm_and_so_wrong_source deadlock 4
  if (rank == 3)
    MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void wrong_peer(void) {
  if (rank == 0)
    MPI_Send(&value, 1, MPI_INT, 2, 0, WORLD);
  if (rank == 1)
    MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); // wrong_peer deadlock 3
}

static void one_message_short(void) {
  int in[3];
  MPI_Request requests[3];
  if (rank) {
    MPI_Send(&value, 1, MPI_INT, 0, rank, WORLD);
    receive(0, 0, WORLD);
  }
  for (int i = 0; i < 3; i++)
    MPI_Irecv(&in[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]); // one_message_short deadlock 3
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

static void any_of_two(void) {
  int in[2], which;
  MPI_Request requests[2];
  for (int i = 0; i < 2; i++)
    MPI_Irecv(&in[i], 1, MPI_INT, (rank + 1 + i) % size, 0, WORLD, &requests[i]); // any_of_two deadlock 3
  MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
}

static void probes(void) {
  MPI_Probe(other, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); // probes deadlock 2
}

static void persistent(void) {
  MPI_Request request;
  MPI_Ssend_init(&value, 1, MPI_INT, other, 0, WORLD, &request); // persistent deadlock 2
  MPI_Start(&request);
  receive(other, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void split_against_receive(void) {
  MPI_Comm half;
  if (rank)
    receive(0, 0, WORLD);
  MPI_Comm_split(WORLD, 0, 0, &half); // split_against_receive deadlock 2
}

static MPI_Win window(void) {
  MPI_Win made;
  void *memory;
  MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &memory, &made);
  return made;
}

static void fence_against_barrier(void) {
  MPI_Win made = window();
  if (rank)
    MPI_Barrier(WORLD);
  MPI_Win_fence(0, made); // fence_against_barrier deadlock 2
}

static void exposed_to_nobody(void) {
  MPI_Win made = window();
  MPI_Group everyone, peer;
  MPI_Comm_group(WORLD, &everyone);
  MPI_Group_incl(everyone, 1, &other, &peer);
  MPI_Win_post(peer, 0, made);
  MPI_Win_wait(made); // exposed_to_nobody deadlock 2
}

static void lock_held(void) {
  MPI_Win made = window();
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, made);
    MPI_Barrier(WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); // lock_held deadlock 2
  }
  MPI_Barrier(WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, made);
  MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, made);
  MPI_Win_unlock(0, made);
}

static void file_opened_alone(void) {
  MPI_File file;
  if (rank == 0)
    MPI_File_open(WORLD, "out.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file); // file_opened_alone deadlock 2
  receive(0, 0, WORLD);
}

static void *receive_in_thread(void *unused) {
  MPI_Recv(large, 1, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE); // joining_a_thread deadlock 2
  return unused;
}

static void joining_a_thread(void) {
  pthread_t worker;
  pthread_create(&worker, NULL, receive_in_thread, NULL);
  pthread_join(worker, NULL);
}

static void *sleep_for_ever(void *unused) {
  for (;; sleep(1))
    ;
  return unused;
}

static void funneled_with_a_worker(void) {
  pthread_t worker;
  pthread_create(&worker, NULL, sleep_for_ever, NULL);
  MPI_Recv(&value, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE); // funneled_with_a_worker deadlock 2
}

static void finalized_early(void) {
  if (rank == 1) {
    MPI_Finalize(); // finalized_early early-exit 3
    exit(0);
  }
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
}

static void after_many_tags(void) {
  for (int tag = 0; tag < 20000; tag++)
    MPI_Sendrecv_replace(&value, 1, MPI_INT, other, tag, other, tag, WORLD, MPI_STATUS_IGNORE);
  MPI_Recv(&value, 1, MPI_INT, other, 7, WORLD, MPI_STATUS_IGNORE); // after_many_tags deadlock 2
}

static void broadcast_received(void) {
  if (rank == 0)
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD); // broadcast_received early-exit 2
  else
    MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void group_without_one(void) {
  MPI_Group everyone;
  MPI_Comm made;
  MPI_Comm_group(WORLD, &everyone);
  MPI_Comm_create_group(WORLD, everyone, 5, &made);
  if (rank == 1)
    receive(0, 0, made);
  MPI_Comm_create_group(WORLD, everyone, 5, &made); // group_without_one deadlock 3
}

static void started_once_less(void) {
  MPI_Request request;
  PERSISTENT(Allreduce)(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request); // started_once_less deadlock 3
  for (int i = rank == 2; i < 3; i++) {
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  receive(0, 0, WORLD);
}

static void after_a_freed_receive(void) {
  MPI_Request request;
  MPI_Irecv(large, 1, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, &request);
  MPI_Cancel(&request);
  MPI_Request_free(&request);
  MPI_Ssend(&value, 1, MPI_INT, other, 0, WORLD); // after_a_freed_receive deadlock 2
}

/* Had the wildcard taken rank 2's message, the receive would have had rank 1's. */
static void wildcard_took_it(void) {
  MPI_Request request;
  if (rank == 0)
    MPI_Irecv(large, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
  if (rank == 1)
    MPI_Ssend(&value, 1, MPI_INT, 0, 0, WORLD);
  MPI_Barrier(WORLD);
  if (rank == 2)
    MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
  MPI_Recv(&value, 1, MPI_INT, rank == 0, 0, WORLD, MPI_STATUS_IGNORE); // WILDCARD
}

static void tags_of_their_own(void) {
  MPI_Recv(&value, 1, MPI_INT, other, 7 + rank, WORLD, MPI_STATUS_IGNORE); // tags_of_their_own deadlock 2
}

static void wildcard_beside_a_cycle(void) {
  if (rank < 2)
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); // wildcard_beside_a_cycle deadlock 4
  if (rank == 2)
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

SCENARIO_MAIN(SCENARIO(wildcard_beside_a_cycle), SCENARIO(tags_of_their_own), SCENARIO(wildcard_took_it), SCENARIO(group_without_one),
              SCENARIO(started_once_less), SCENARIO(after_a_freed_receive), SCENARIO(broadcast_received), SCENARIO(pair_with_bystanders),
              SCENARIO(large_sends), SCENARIO(wrong_comm), SCENARIO(wrong_comm_and_so_wrong_peer), SCENARIO(wrong_comm_and_so_wrong_source),
              SCENARIO(wrong_peer), SCENARIO(one_message_short), SCENARIO(any_of_two), SCENARIO(probes), SCENARIO(persistent),
              SCENARIO(split_against_receive), SCENARIO(fence_against_barrier), SCENARIO(exposed_to_nobody), SCENARIO(lock_held),
              SCENARIO(file_opened_alone), SCENARIO(joining_a_thread), SCENARIO(funneled_with_a_worker), SCENARIO(finalized_early),
              SCENARIO(after_many_tags))
