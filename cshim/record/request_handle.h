/* MPI's handles of requests, and the request that each stands for. MPI gives the same few out again
 * and again, so an entry stays after its request has ended. Callers hold the lock, and an entry may
 * move or go once they let go of it. */
#ifndef MPIDBG_RECORD_REQUEST_HANDLE_H
#define MPIDBG_RECORD_REQUEST_HANDLE_H

#include "base/map.h"
#include "mpi/binding.h"

struct request_handle {
  struct request_private *request; /* NULL while it is idle */
  MPI_Request given;               /* to the program */
  MPI_Request real;                /* another, if it is a proxy: see record/proxy_request.h */
  uint32_t next;                   /* that is free, or an idle proxy */
  bool is_proxy, is_mpis;
};

#pragma GCC visibility push(hidden)
extern struct request_handle *request_handles;
extern struct map request_handle_numbers;
#pragma GCC visibility pop

/* Number 0 stands for none. It has no request, and is neither kind of handle. */
static inline struct request_handle *handle_at(uint32_t number) { return &request_handles[number]; }

static inline uint32_t handle_find(MPI_Request given) {
  return map_get(&request_handle_numbers, HANDLE_KEY(given));
}

/* In place of any entry that it has. 0 without memory. */
uint32_t handle_add(MPI_Request given, bool is_proxy);

/* For one that MPI has just given out. */
static inline uint32_t handle_find_or_add(MPI_Request given) {
  uint32_t number = handle_find(given);
  return LIKELY(handle_at(number)->is_mpis) ? number : handle_add(given, false);
}

#endif
