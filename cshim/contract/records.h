/* The records in the tables of a state file. Part of the contract: see contract/state.h. */
#ifndef MPIDBG_CONTRACT_RECORDS_H
#define MPIDBG_CONTRACT_RECORDS_H

#include <stdint.h>

#define MPIDBG_HISTORY 64
#define MPIDBG_NAME_BYTES 64
#define MPIDBG_GRID_AXES 6
#define MPIDBG_STACK_DEPTH 32
#define MPIDBG_EVERY_RANK 0x7fffffff

/* Communicators and datatypes are named by an id: a table index under a count of the slot's uses,
 * so that an old call in the history never points at a newer object. */
#define MPIDBG_INDEX_BITS 20

/* A native frame is one word: a module index above the offset from that module's load bias. */
#define MPIDBG_OFFSET_BITS 48

/* MPIDBG_TABLE_WORDS is a heap of 64-bit words for data of any length. A block stays unchanged
 * for as long as the record that points at it. A text is this struct, then its bytes. */
struct mpidbg_text {
  uint32_t bytes;
  uint32_t unit; /* 0: as the file system spells it; 1, 2 or 4: bytes per code point */
};

enum mpidbg_has {
  MPIDBG_HAS_DATA = 1,
  MPIDBG_HAS_PEER = 2,
  MPIDBG_HAS_TAG = 4,
};

/* One direction of a call. */
struct mpidbg_operand {
  uint64_t address;
  int64_t count;
  int64_t bytes; /* over all peers; -1 for an unknown datatype */
  uint32_t datatype;
  int32_t peer; /* a rank of the communicator (of its remote group, if it has one) */
  int32_t tag;
  uint32_t has; /* bits of enum mpidbg_has */
};

enum mpidbg_op {
  MPIDBG_OP_NONE,
  MPIDBG_OP_MAX,
  MPIDBG_OP_MIN,
  MPIDBG_OP_SUM,
  MPIDBG_OP_PROD,
  MPIDBG_OP_LAND,
  MPIDBG_OP_BAND,
  MPIDBG_OP_LOR,
  MPIDBG_OP_BOR,
  MPIDBG_OP_LXOR,
  MPIDBG_OP_BXOR,
  MPIDBG_OP_MAXLOC,
  MPIDBG_OP_MINLOC,
  MPIDBG_OP_REPLACE,
  MPIDBG_OP_NO_OP,
  MPIDBG_OP_USER,
};

struct mpidbg_arguments {
  uint32_t comm;
  uint32_t op; /* enum mpidbg_op */
  int32_t root;
  uint32_t has_root;
  uint32_t counter;          /* of a send or a collective */
  uint32_t unknown_requests; /* a wait was also given requests that we have no record of */
  uint64_t ordinal; /* among the sends of its channel, or the collectives of its communicator */
  struct mpidbg_operand send;
  struct mpidbg_operand recv;
};

enum mpidbg_call_state {
  MPIDBG_CALL_RUNNING,
  MPIDBG_CALL_RETURNED,
  MPIDBG_CALL_EMPTY, /* a test or probe that found nothing */
  MPIDBG_CALL_FAILED,
  MPIDBG_CALL_ABANDONED, /* left by longjmp or an exception */
};

struct mpidbg_call {
  uint32_t sequence;
  uint16_t call;  /* call number */
  uint16_t state; /* enum mpidbg_call_state */
  uint32_t site;
  uint32_t request_count; /* pending requests that it was given */
  uint64_t number;        /* its place among the thread's calls, from 1 */
  uint64_t repeats;       /* further empty polls folded into this one */
  uint64_t request;       /* the number of the request that it made, or of the first it was given */
  struct mpidbg_arguments arguments;
};

struct mpidbg_thread {
  int32_t tid;          /* 0 once the thread has ended */
  uint32_t awaits_list; /* it is in a wait or test for the requests that it has listed */
  uint64_t calls;       /* the latest is history[calls % MPIDBG_HISTORY] */
  struct mpidbg_call history[MPIDBG_HISTORY];
};

enum mpidbg_request_state {
  MPIDBG_REQUEST_UNUSED,
  MPIDBG_REQUEST_ACTIVE,
  MPIDBG_REQUEST_INACTIVE, /* persistent, between starts */
  MPIDBG_REQUEST_DONE,     /* known to be complete, but not yet waited for */
  MPIDBG_REQUEST_MATCHED,  /* a message from a matched probe */
};

enum mpidbg_request_flag {
  MPIDBG_REQUEST_PERSISTENT = 1,
  MPIDBG_REQUEST_CANCELLED = 2,
  MPIDBG_REQUEST_NO_HANDLE = 4, /* RMA that its window's synchronisation completes */
};

struct mpidbg_request {
  uint32_t sequence;
  uint16_t call; /* call number */
  uint8_t state; /* enum mpidbg_request_state */
  uint8_t flags; /* bits of enum mpidbg_request_flag */
  uint32_t site;
  uint32_t start_site; /* of the latest MPI_Start */
  uint32_t awaited_by; /* the thread that is in a wait or test for it */
  uint32_t buffers;    /* the first of a list; at level `record`, 0 for a plain message */
  int32_t fortran;
  uint16_t has_fortran;
  uint16_t listed_by;    /* a thread, for which it counts as `awaited_by` during `awaits_list` */
  uint64_t starts;       /* of a persistent one */
  uint64_t number;       /* never reused */
  uint64_t started;      /* a persistent one's place among the numbers, since its latest start */
  uint64_t handle;       /* as the program holds it */
  uint64_t object_class; /* the address of Open MPI's class for it, when it was made; else 0 */
  struct mpidbg_arguments arguments;
};

enum mpidbg_role { MPIDBG_ROLE_SEND, MPIDBG_ROLE_RECV };

/* Covered by its request's `sequence`. */
struct mpidbg_buffer {
  uint64_t address;
  int64_t count;
  uint32_t datatype;
  uint32_t role; /* enum mpidbg_role */
  uint32_t request;
  uint32_t next;
};

/* Windows and files are groups of ranks with collective calls too, and are recorded alike. */
enum mpidbg_comm_kind {
  MPIDBG_COMM_UNUSED,
  MPIDBG_COMM_INTRA,
  MPIDBG_COMM_INTER,
  MPIDBG_COMM_WINDOW,
  MPIDBG_COMM_FILE,
};

/* World ranks first, first + step, ...; -1 for processes of another world. */
struct mpidbg_members {
  int32_t first;
  int32_t step;
  int32_t count;
  int32_t remote;
};

/* A Cartesian topology. `axes` is 0 if there is none, or if it has too many. */
struct mpidbg_grid {
  uint32_t axes;
  uint32_t periodic; /* one bit for each axis */
  int32_t lengths[MPIDBG_GRID_AXES];
};

struct mpidbg_comm {
  uint32_t sequence;
  uint32_t id;
  uint64_t handle;
  uint64_t object_class;
  uint64_t identity; /* equal on all its members; 0 where that cannot be known */
  uint64_t object;   /* what the log calls a file: see contract/log.h */
  uint16_t kind;     /* enum mpidbg_comm_kind */
  uint16_t call;     /* call number */
  uint32_t site;
  uint32_t freed;
  int32_t fortran;
  int32_t rank;
  int32_t size;
  int32_t remote_size;
  uint32_t members; /* words: member_runs of struct mpidbg_members */
  uint32_t member_runs;
  uint32_t open_access;     /* the number of the MPI_Win_start that is not yet complete, or 0 */
  uint64_t collectives;     /* that this rank has started on it */
  int32_t first_folded_tag; /* around the tags of its channels that have left their table; */
  int32_t last_folded_tag;  /* less than the first until one has */
  struct mpidbg_grid grid;
  char name[MPIDBG_NAME_BYTES];
};

/* `count` blocks of `length` bytes, `stride` apart. Sorted by offset. */
struct mpidbg_run {
  int64_t offset;
  int64_t length;
  int64_t stride;
  int64_t count;
  int64_t reach; /* the furthest end of this run and all before it */
};

/* Its text follows: NAME/SIZE*COUNT for each part of one period. It is released with its last
 * user, which overwrites `hash`. */
struct mpidbg_signature {
  uint64_t hash; /* of the text, so equal on all ranks */
  uint32_t bytes;
  uint32_t references;
};

/* Elements of one predefined type that lie side by side in a datatype. */
struct mpidbg_field {
  int64_t offset;
  int64_t bytes;
  uint64_t element; /* its handle */
};

struct mpidbg_datatype {
  uint32_t sequence;
  uint32_t id;
  uint64_t handle;
  uint64_t object_class;
  int64_t size;
  int64_t extent;
  uint32_t site; /* of the commit; 0 for a predefined type */
  uint32_t made; /* the site of the constructor that was given displacements in bytes, or 0 */
  uint16_t freed;
  uint16_t shuffled; /* its signature does not go by address */
  int32_t fortran;
  uint32_t runs; /* words: run_count of struct mpidbg_run */
  uint32_t run_count;
  uint32_t signature; /* signature: 0 if unknown */
  uint32_t fields;    /* words: field_count of struct mpidbg_field: some, if it mixes types */
  uint32_t field_count;
  uint32_t scattered; /* it has free displacements, or an extent of its own */
  char constructor[16];
  char name[MPIDBG_NAME_BYTES];
};

struct mpidbg_python_frame {
  uint32_t file;     /* text */
  uint32_t function; /* text */
  int32_t line;
  uint32_t reserved;
};

/* Frames are innermost first. A Python site adds its frames to the native site that it names. */
struct mpidbg_site {
  uint32_t frames; /* words: depth of uint64_t, or of struct mpidbg_python_frame if is_python */
  uint32_t depth;
  uint32_t native;
  uint16_t exact; /* the first frame is an instruction, not a return address */
  uint16_t is_python;
};

struct mpidbg_module {
  uint64_t bias;
  uint32_t path; /* text */
  uint32_t build_id_bytes;
  uint8_t build_id[32];
};

#endif
