/* Puts a call's arguments into its record, and lists the memory that MPI will touch for it.
 * Arguments that the standard calls insignificant are never looked at. The lock is held. */
#ifndef MPIDBG_RECORD_DESCRIBE_H
#define MPIDBG_RECORD_DESCRIBE_H

#include "base/memory.h"
#include "comms/comm.h"
#include "mpi/object.h"
#include "record/buffer.h"
#include "types/datatype.h"

#define SEND MPIDBG_ROLE_SEND
#define RECV MPIDBG_ROLE_RECV

static inline void describe_comm(struct call *call, uint64_t key) {
  uint32_t index = call->comm = comm_find(key);
  if (LIKELY(index)) {
    const struct mpidbg_comm *comm = comm_at(index);
    call->record->arguments.comm = comm->id;
    object_check(comm->handle, comm->object_class, comm->site, comm->call);
  }
}

static inline struct mpidbg_operand *operand_of(const struct call *call, enum mpidbg_role role) {
  return role == SEND ? &call->record->arguments.send : &call->record->arguments.recv;
}

static inline void describe_peer(struct call *call, enum mpidbg_role role, int peer) {
  operand_of(call, role)->peer = peer;
  operand_of(call, role)->has |= MPIDBG_HAS_PEER;
}

static inline void describe_envelope(struct call *call, enum mpidbg_role role, int peer, int tag) {
  describe_peer(call, role, peer);
  operand_of(call, role)->tag = tag;
  operand_of(call, role)->has |= MPIDBG_HAS_TAG;
}

/* Returns the datatype's index, or 0. */
static inline uint32_t describe_operand(struct call *call, enum mpidbg_role role,
                                        const void *address, int64_t count, MPI_Datatype datatype) {
  struct mpidbg_operand *operand = operand_of(call, role);
  uint32_t index = datatype_find(datatype);
  const struct mpidbg_datatype *known = datatype_at(index);
  operand->address = (uintptr_t)address;
  operand->count = count;
  operand->datatype = LIKELY(index) ? known->id : 0;
  operand->bytes = LIKELY(index) ? (int64_t)((uint64_t)count * known->size) : -1;
  operand->has |= MPIDBG_HAS_DATA;
  if (LIKELY(index))
    object_check(known->handle, known->object_class, known->site, 0);
  return index;
}

static inline bool call_wants_buffers(const struct call *call) {
  return level >= MPIDBG_LEVEL_CHECK ||
         (call->traits & CALL_POSTS && !call_implies_buffer(call->traits));
}

static inline void describe_buffer(struct call *call, struct buffer_argument argument) {
  if (!call_wants_buffers(call) || !argument.datatype || argument.count <= 0)
    return;
  if (UNLIKELY(!scratch_reserve(&self.call_buffers, (call->buffer_count + 1) * sizeof argument))) {
    note_gap(MPIDBG_GAP_BUFFERS);
    return;
  }
  /* Field by field: a wide copy of what was just stored in small parts stalls the processor. */
  struct buffer_argument *listed =
      memset(&call_buffers()[call->buffer_count++], 0, sizeof argument);
  listed->address = argument.address;
  listed->count = argument.count;
  listed->datatype = argument.datatype;
  listed->role = argument.role;
}

/* Call it after describe_peer(), if there is a peer. */
static inline void describe_data(struct call *call, enum mpidbg_role role, const void *address,
                                 int64_t count, MPI_Datatype datatype) {
  uint32_t index = describe_operand(call, role, address, count, datatype);
  const struct mpidbg_operand *operand = operand_of(call, role);
  if (!(operand->has & MPIDBG_HAS_PEER) || operand->peer != MPI_PROC_NULL)
    describe_buffer(call, (struct buffer_argument){(uintptr_t)address, count, index, .role = role});
}

static inline void describe_message(struct call *call, enum mpidbg_role role, const void *address,
                                    int64_t count, MPI_Datatype datatype, int peer, int tag) {
  describe_envelope(call, role, peer, tag);
  describe_data(call, role, address, count, datatype);
}

static inline void describe_replace(struct call *call, const void *address, int64_t count,
                                    MPI_Datatype datatype) {
  bool receives = operand_of(call, RECV)->peer != MPI_PROC_NULL;
  describe_operand(call, receives ? SEND : RECV, address, count, datatype);
  describe_data(call, receives ? RECV : SEND, address, count, datatype);
}

static inline void describe_rma(struct call *call, enum mpidbg_role role, const void *address,
                                int64_t count, MPI_Datatype datatype, int target) {
  describe_peer(call, role, target);
  if (role == RECV || call->record->arguments.op != MPIDBG_OP_NO_OP)
    describe_data(call, role, address, count, datatype);
}

static inline void describe_op(struct call *call, MPI_Op op) {
  uint32_t code = 0;
  while (code < MPIDBG_OP_USER && mpi.ops[code] != op)
    code++;
  call->record->arguments.op = code;
}

static inline void describe_root(struct call *call, int root) {
  call->record->arguments.root = root;
  call->record->arguments.has_root = true;
}

#endif
