/* What the shim itself has seen go wrong. Part of the contract: see contract/state.h.
 *
 * The checks write these under the lock, and the analyses turn them into findings. A record is
 * whole while its `sequence` is even. It keeps the communicators and datatypes that it names alive.
 *
 * A new kind needs an enumerator. If it has more to say than struct mpidbg_observation does, it
 * also needs a struct, and a member of the union that is named like the enumerator.
 */
#ifndef MPIDBG_CONTRACT_OBSERVATIONS_H
#define MPIDBG_CONTRACT_OBSERVATIONS_H

#include "contract/handles.h"
#include "contract/numbers.h"
#include "contract/records.h"
#include "contract/replay.h"

enum mpidbg_observation_kind {
  MPIDBG_OBSERVED_NOTHING, /* the record is free */
  /* A buffer in flight was taken away: */
  MPIDBG_OBSERVED_FREED,
  MPIDBG_OBSERVED_REALLOCATED,
  MPIDBG_OBSERVED_UNMAPPED,
  MPIDBG_OBSERVED_DANGLING, /* a persistent request was started after its buffer was freed */
  MPIDBG_OBSERVED_OUT_OF_SCOPE,
  /* Or it was used: */
  MPIDBG_OBSERVED_OVERLAP, /* by `current` */
  MPIDBG_OBSERVED_ALIASED, /* by another buffer of the same call */
  MPIDBG_OBSERVED_CHANGED, /* at some time before its send completed */
  MPIDBG_OBSERVED_WRITTEN,
  MPIDBG_OBSERVED_READ,
  MPIDBG_OBSERVED_ACCESSED, /* read or written */
  /* A buffer does not fit its memory: */
  MPIDBG_OBSERVED_NULL_BUFFER,
  MPIDBG_OBSERVED_OUT_OF_BOUNDS,
  MPIDBG_OBSERVED_OVERSIZED, /* a receive. One of the next two follows when it completes */
  MPIDBG_OBSERVED_FITTED,
  MPIDBG_OBSERVED_OVERFLOWED,
  MPIDBG_OBSERVED_WILD_DATATYPE, /* its displacements lead to where there is no memory */
  /* No fault yet, but a line's first buffer, which readers hold against its variable: */
  MPIDBG_OBSERVED_GIVEN_BUFFER,
  MPIDBG_OBSERVED_GIVEN_ARRAY, /* of numpy's */
  /* Handles and other arguments: see contract/handles.h. */
  MPIDBG_OBSERVED_FREED_HANDLE,
  MPIDBG_OBSERVED_UNCOMMITTED,
  MPIDBG_OBSERVED_RESET_HANDLE, /* no fault unless the call fails: null, as a free has left it */
  MPIDBG_OBSERVED_LIVE_HANDLES,
  MPIDBG_OBSERVED_GIVEN_OUTPUT, /* no fault yet, like a given buffer */
  MPIDBG_OBSERVED_BAD_OUTPUT,   /* it leaves its memory, or without a home, has none */
  MPIDBG_OBSERVED_FORTRAN_CALL,
  MPIDBG_OBSERVED_WRAPPED_NUMBER,
  MPIDBG_OBSERVED_SELF_OVERLAP,
  MPIDBG_OBSERVED_LARGE_TAG,
  /* The two buffers of a collective disagree about this rank's own block: */
  MPIDBG_OBSERVED_UNEQUAL_BLOCKS,
  MPIDBG_OBSERVED_UNEQUAL_TYPES, /* their signatures differ, which may yet be aliases */
  /* NaNs, infinities and unset values. `posted` is the call whose buffer holds the number. */
  MPIDBG_OBSERVED_NUMBER_ESCAPED, /* it is the rank's own; `site` made it, if that is known */
  MPIDBG_OBSERVED_NUMBER_MADE,    /* no fault yet: it may have been dropped */
  MPIDBG_OBSERVED_NUMBER_CARRIED, /* no fault yet: it is only passing through */
  MPIDBG_OBSERVED_UNSET_USED,
  /* Windows: */
  MPIDBG_OBSERVED_BROKEN_EPOCH,        /* by `posted`; `current` clashes with it, or explains it */
  MPIDBG_OBSERVED_BAD_WINDOW,          /* `posted` gave it memory that is not there */
  MPIDBG_OBSERVED_WINDOW_MEMORY_FREED, /* no fault yet: the window may never be used again */
  /* Against the thread level that the call at `site` got. `current` is the other thread's call. */
  MPIDBG_OBSERVED_WRONG_THREAD,
  MPIDBG_OBSERVED_CONCURRENT_CALLS,
  MPIDBG_OBSERVED_DEPARTED, /* from the trace that it replays */
  /* Errors and endings: */
  MPIDBG_OBSERVED_FATAL_ERROR,
  MPIDBG_OBSERVED_RETURNED_ERROR,
  MPIDBG_OBSERVED_TRUNCATED, /* a receive returned that error */
  MPIDBG_OBSERVED_LATE_CALL, /* after MPI_Finalize; `count` is back at 0 if the call returned */
  MPIDBG_OBSERVED_ABORT,
  MPIDBG_OBSERVED_EXIT,
  MPIDBG_OBSERVED_UNCAUGHT_EXCEPTION, /* in Python */
  MPIDBG_OBSERVED_LOST_CLASS,         /* of an object of Open MPI's; `symbol` names the class */
};

struct mpidbg_freed {
  int64_t offset; /* of the buffer in the block */
  int64_t block_bytes;
};

struct mpidbg_out_of_scope {
  int64_t frame_depth; /* of the frame that returned, in the site of the post; -1 if unknown */
};

struct mpidbg_touched {
  int64_t offset; /* of the guilty byte in the buffer */
};

/* The buffer's bounds, from the start of its heap block, stack frame or variable `symbol`. */
struct mpidbg_out_of_bounds {
  int64_t start;
  int64_t end;
  int64_t object_bytes;
};

struct mpidbg_arrival {
  int64_t message_bytes;
};

struct mpidbg_wild_datatype {
  int64_t offset; /* of a byte that is not there, from the buffer's address */
};

enum mpidbg_home { MPIDBG_HOME_UNKNOWN, MPIDBG_HOME_STACK, MPIDBG_HOME_HEAP, MPIDBG_HOME_STATIC };

/* The registers that a frame will get back. It ends at the next one's `sp`. */
struct mpidbg_frame {
  uint64_t pc;
  uint64_t sp;
  uint64_t saved[11]; /* rbx, rbp and r12 to r15; or x19 to x29 */
};

/* A word that may be a pointer. */
struct mpidbg_pointer {
  uint64_t address; /* 0 for a register */
  uint64_t value;
  uint64_t block_bytes; /* of the heap block that starts at `value`, or 0 */
};

/* The buffer itself is the operand of `posted`, with the largest count that it has had. */
struct mpidbg_given_buffer {
  int64_t low; /* the bounds of its stack frame, heap block or static variable */
  int64_t high;
  int64_t later_start; /* the bounds of the line's buffer that reached farthest in that frame, */
  int64_t later_end;   /* if that was another; else 0 */
  uint64_t home;       /* enum mpidbg_home */
  uint32_t frames;     /* words: frame_count of struct mpidbg_frame: those of `site` */
  uint32_t frame_count;
  uint32_t pointers; /* words: pointer_count of struct mpidbg_pointer: see heap/pointer_chains.h */
  uint32_t pointer_count;
  /* Only of an output, whose operand has no datatype: */
  uint32_t output;   /* enum mpidbg_output */
  uint16_t position; /* among the arguments, in the caller's language */
  uint8_t is_filled; /* or else its count is only an upper bound */
  uint8_t is_fortran;
};

/* In which an array's elements lie without a gap. One with a single axis has both. */
enum mpidbg_order { MPIDBG_ORDER_ROWS = 1, MPIDBG_ORDER_COLUMNS = 2 };

struct mpidbg_given_array {
  uint32_t shape; /* words: axes of int64_t */
  uint32_t axes;
  uint32_t type_code; /* the character that numpy has for its dtype */
  uint32_t orders;    /* bits of enum mpidbg_order */
  uint32_t is_listed; /* in a list or tuple, as it must be to come with a datatype */
};

struct mpidbg_unequal_blocks {
  int64_t own_bytes;
  int64_t other_bytes; /* of each block in the buffer that has one for every rank */
};

struct mpidbg_unequal_types {
  int64_t own_bytes;
};

enum mpidbg_epoch_fault {
  MPIDBG_EPOCH_SOUND,
  MPIDBG_EPOCH_OUTSIDE,
  MPIDBG_EPOCH_OUTSIDE_GROUP,
  MPIDBG_EPOCH_NOT_LOCKED,
  MPIDBG_EPOCH_FALSE_NOSUCCEED,
  MPIDBG_EPOCH_FALSE_NOPRECEDE,
  MPIDBG_EPOCH_NESTED,
  MPIDBG_EPOCH_UNOPENED,
  MPIDBG_EPOCH_LEFT_OPEN,
};

struct mpidbg_broken_epoch {
  uint32_t fault;       /* enum mpidbg_epoch_fault */
  uint32_t has_pending; /* the window has operations that are not complete */
};

enum mpidbg_memory_fault {
  MPIDBG_MEMORY_NULL,
  MPIDBG_MEMORY_GONE,       /* it was freed before it was given */
  MPIDBG_MEMORY_FREED,      /* at `site`, and then `current` used the window */
  MPIDBG_MEMORY_FREED_IDLE, /* outside an epoch, and `current` only let go of it */
  MPIDBG_MEMORY_RETURNED,   /* its frame has, and then `current` used the window */
};

struct mpidbg_bad_window {
  uint32_t fault; /* enum mpidbg_memory_fault */
};

enum mpidbg_thread_level {
  MPIDBG_THREAD_SINGLE,
  MPIDBG_THREAD_FUNNELED,
  MPIDBG_THREAD_SERIALIZED,
  MPIDBG_THREAD_MULTIPLE,
};

struct mpidbg_thread_levels {
  uint32_t required; /* enum mpidbg_thread_level */
  uint32_t provided; /* enum mpidbg_thread_level */
  uint32_t of_session;
};

struct mpidbg_mpi_error {
  int32_t code;
  uint16_t may_be_truncation;
  uint16_t is_own_abort; /* no handler saw it; `code` is the status of its exit, or 0 */
};

struct mpidbg_abort {
  int32_t code;
};

struct mpidbg_exit {
  int32_t status;
};

struct mpidbg_lost_class {
  uint64_t address;
  uint64_t class_word; /* what the object now has in place of its class */
};

union mpidbg_details {
  struct mpidbg_freed freed;
  struct mpidbg_freed reallocated;
  struct mpidbg_out_of_scope out_of_scope;
  struct mpidbg_touched overlap;
  struct mpidbg_touched written;
  struct mpidbg_touched read;
  struct mpidbg_touched accessed;
  struct mpidbg_out_of_bounds out_of_bounds;
  struct mpidbg_out_of_bounds oversized;
  struct mpidbg_arrival fitted;
  struct mpidbg_arrival overflowed;
  struct mpidbg_wild_datatype wild_datatype;
  struct mpidbg_given_buffer given_buffer;
  struct mpidbg_given_array given_array;
  struct mpidbg_bad_handle freed_handle;
  struct mpidbg_bad_handle uncommitted;
  struct mpidbg_bad_handle reset_handle;
  struct mpidbg_live_handles live_handles;
  struct mpidbg_given_buffer given_output;
  struct mpidbg_given_buffer bad_output;
  struct mpidbg_fortran_call fortran_call;
  struct mpidbg_wrapped_number wrapped_number;
  struct mpidbg_self_overlap self_overlap;
  struct mpidbg_large_tag large_tag;
  struct mpidbg_unequal_blocks unequal_blocks;
  struct mpidbg_unequal_types unequal_types;
  struct mpidbg_number number_escaped;
  struct mpidbg_number number_made;
  struct mpidbg_number number_carried;
  struct mpidbg_number unset_used;
  struct mpidbg_broken_epoch broken_epoch;
  struct mpidbg_bad_window bad_window;
  struct mpidbg_thread_levels wrong_thread;
  struct mpidbg_thread_levels concurrent_calls;
  struct mpidbg_departed departed;
  struct mpidbg_mpi_error fatal_error;
  struct mpidbg_mpi_error returned_error;
  struct mpidbg_abort abort;
  struct mpidbg_exit exit;
  struct mpidbg_lost_class lost_class;
};

/* A call or request, and which of its buffers is meant. */
struct mpidbg_operation {
  uint16_t call;         /* call number: 0 for none */
  uint8_t role;          /* enum mpidbg_role */
  uint8_t request_flags; /* bits of enum mpidbg_request_flag */
  uint32_t site;
  uint64_t request;
  struct mpidbg_arguments arguments;
};

/* The first occurrence of a kind at a pair of sites, and how often it came. */
struct mpidbg_observation {
  uint32_t sequence;
  uint32_t kind; /* enum mpidbg_observation_kind */
  uint32_t site; /* where it was seen */
  uint32_t reserved;
  uint32_t symbol;  /* text: a name in the code */
  uint32_t message; /* text: MPI's or the program's, in which readers mask secrets */
  uint64_t count;
  struct mpidbg_operation posted;  /* what it is about */
  struct mpidbg_operation current; /* what has collided with that, or has failed to complete it */
  union mpidbg_details details;
};

#endif
