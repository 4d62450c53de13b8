/* The data in a call's buffers, for those who read it. Callers hold the lock. */
#ifndef MPIDBG_RECORD_BUFFER_DATA_H
#define MPIDBG_RECORD_BUFFER_DATA_H

#include "comms/comm.h"
#include "heap/mprotected.h"
#include "record/plan.h"

static inline const struct buffer_argument *buffers_of_call(const struct call *call,
                                                            unsigned *count) {
  *count = call->plan ? call->plan->buffer_count : call->buffer_count;
  return call->plan ? call->plan->buffers : call_buffers();
}

/* With MPI_IN_PLACE, and in MPI_Sendrecv_replace, the receive buffer goes out first. */
static inline bool argument_goes_out(const struct buffer_argument *argument,
                                     const struct mpidbg_arguments *arguments) {
  if (argument->role == MPIDBG_ROLE_SEND)
    return true;
  if (arguments->send.has & MPIDBG_HAS_DATA)
    return arguments->send.has & MPIDBG_HAS_TAG && arguments->send.address == argument->address;
  uint32_t comm = id_index(arguments->comm);
  return arguments->op && comm && comm_at(comm)->kind == MPIDBG_COMM_INTRA;
}

/* Its bytes, or those that a message of `received` bytes has filled. False if there are none, or
 * if it has had a finding. */
static inline bool argument_data(const struct buffer_argument *argument, int64_t received,
                                 struct footprint *footprint) {
  if (received < 0)
    return !argument->faulty && argument_footprint(argument, footprint);
  struct buffer_argument filled = *argument;
  filled.count = MIN(filled.count, received / MAX(datatype_at(argument->datatype)->size, 1));
  return !argument->faulty && argument_footprint(&filled, footprint);
}

/* A receive's memory may have been freed, and its pages may be watched, by now. */
static inline bool argument_is_plain(const struct buffer_argument *argument,
                                     const struct footprint *footprint) {
  return argument->plain && level != MPIDBG_LEVEL_WATCH &&
         pages_are_ordinary(footprint->low, footprint->high);
}

#endif
