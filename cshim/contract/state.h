/* The contract between the shim and its readers.
 *
 * Each rank keeps one state file: a header, then the extents of its tables in the order they grew.
 * The Python reader parses this folder for the layout, so keep to their style: fixed-width
 * fields, no implicit padding, plain enums, numeric macros, and unions of structs. Raise
 * MPIDBG_LAYOUT for each release that changes it.
 *
 * A comment after a field tells `mpidbg dump` what the number means, if it starts with one of:
 * `enum mpidbg_NAME`, `bits of enum mpidbg_NAME`, `call number` (see `call_names`), `text`,
 * `signature`, or `words: COUNT_FIELD of TYPE`. The last three are blocks in MPIDBG_TABLE_WORDS.
 * The table MPIDBG_TABLE_NAMES holds records of struct mpidbg_name.
 *
 * The shim writes everything but `control`. A record that starts with `sequence` is being written
 * while that is odd, and a process that stops there leaves it odd. Other records are written once,
 * before anything points at them. Index 0 of every table means "none".
 */
#ifndef MPIDBG_CONTRACT_STATE_H
#define MPIDBG_CONTRACT_STATE_H

#include "contract/counts.h"
#include "contract/fences.h"
#include "contract/gaps.h"
#include "contract/incidents.h"
#include "contract/log.h"
#include "contract/memory.h"
#include "contract/numbers.h"
#include "contract/observations.h"
#include "contract/records.h"

#define MPIDBG_MAGIC 0x0a6762646970d489
#define MPIDBG_LAYOUT 5

#define MPIDBG_EXTENTS 24
#define MPIDBG_WATCH_SLOTS 16
#define MPIDBG_MPI_THREADS 32
#define MPIDBG_SIGNALS 64
#define MPIDBG_HANDLER_OURS 1 /* the shim catches the signal, and the program does not */
#define MPIDBG_ENDED_ITSELF 255
#define MPIDBG_ENDED_BY_MPI 254 /* one of its own threads, as when the launcher is gone */

enum mpidbg_level { MPIDBG_LEVEL_RECORD, MPIDBG_LEVEL_CHECK, MPIDBG_LEVEL_WATCH };

enum mpidbg_phase {
  MPIDBG_PHASE_STARTING,
  MPIDBG_PHASE_RUNNING,
  MPIDBG_PHASE_FINALIZED,
};

enum mpidbg_table_id {
  MPIDBG_TABLE_THREADS,
  MPIDBG_TABLE_REQUESTS,
  MPIDBG_TABLE_BUFFERS,
  MPIDBG_TABLE_COMMS,
  MPIDBG_TABLE_DATATYPES,
  MPIDBG_TABLE_SITES,
  MPIDBG_TABLE_MODULES,
  MPIDBG_TABLE_OBSERVATIONS,
  MPIDBG_TABLE_COUNTERS,
  MPIDBG_TABLE_CHANNELS,
  MPIDBG_TABLE_ALLOCATIONS,
  MPIDBG_TABLE_ACTIONS,
  MPIDBG_TABLE_WORDS,
  MPIDBG_TABLE_COUNT,
};

struct mpidbg_extent {
  uint64_t offset;
  uint64_t bytes;
};

struct mpidbg_table {
  uint64_t address; /* in the rank, where the extents lie end to end */
  uint32_t record_bytes;
  uint32_t capacity;
  uint32_t used;
  uint32_t extent_count;
  struct mpidbg_extent extents[MPIDBG_EXTENTS];
};

/* The MPI library's own values, so that readers need no mpi.h. */
struct mpidbg_constants {
  uint64_t request_null;
  uint64_t comm_null;
  uint64_t datatype_null;
  uint64_t in_place;
  int32_t any_source;
  int32_t any_tag;
  int32_t proc_null;
  int32_t root;
};

enum mpidbg_debugger {
  MPIDBG_DEBUGGER_NONE,
  MPIDBG_DEBUGGER_ATTACHED, /* and has a breakpoint on mpidbg_event() */
  MPIDBG_DEBUGGER_GONE,     /* it may have cut a step short, so there are no more steps */
};

/* Written by gdb or `mpidbg run`, after the shim has set it up for its level. */
struct mpidbg_control {
  uint32_t generation;    /* raised after each change, which the next MPI call then applies */
  uint32_t debugger;      /* enum mpidbg_debugger */
  uint32_t by_site;       /* watch the requests of the sites for which the answer is yes */
  uint32_t answer;        /* twice the site in question, plus one for yes */
  uint64_t start;         /* lets a rank go that is held at its start */
  uint64_t watched_up_to; /* watch the requests with numbers up to this, */
  uint64_t watched[MPIDBG_WATCH_SLOTS]; /* and these, whose end is an event */
};

enum mpidbg_start { MPIDBG_START_NONE, MPIDBG_START_MAIN, MPIDBG_START_INIT };

enum mpidbg_means {
  MPIDBG_MEANS_KEYS = 1,
  MPIDBG_MEANS_STEPS = 2, /* so pages that a buffer shares with other data can be watched too */
};

/* Why a buffer was not watched in all its bytes and all the time. */
enum mpidbg_lapse {
  MPIDBG_LAPSE_MEANS,
  MPIDBG_LAPSE_NEIGHBOURS,
  MPIDBG_LAPSE_THREADS,
  MPIDBG_LAPSE_COST,
  MPIDBG_LAPSE_MEMORY,
  MPIDBG_LAPSE_COUNT,
};

enum mpidbg_event {
  MPIDBG_EVENT_NONE,
  MPIDBG_EVENT_OVER,     /* the value is a request's number */
  MPIDBG_EVENT_HIT,      /* an observation */
  MPIDBG_EVENT_QUESTION, /* a site */
  MPIDBG_EVENT_POSTED,   /* the index of a request from a site that was chosen */
  MPIDBG_EVENT_OVERRUN,  /* the rank's latest incident is a write past a heap block */
  MPIDBG_EVENT_REACHED,  /* the number of the call that a replay was to stop at */
  MPIDBG_EVENT_DEPARTED, /* an observation */
};

struct mpidbg_watch {
  uint32_t means;    /* bits of enum mpidbg_means */
  uint32_t held;     /* threads that wait at a guilty instruction */
  uint32_t question; /* the site that a thread waits to hear about */
  uint32_t event;    /* enum mpidbg_event */
  uint64_t event_value;
  uint64_t buffers;                    /* that were to be watched */
  uint64_t lapses[MPIDBG_LAPSE_COUNT]; /* each buffer counts under its first */
};

struct mpidbg_header {
  uint64_t magic; /* written last */
  uint32_t layout;
  uint32_t level;   /* enum mpidbg_level */
  uint64_t novelty; /* grows with each new counter */
  /* Of calls, requests and counters together. What was read while these two were equal, and stayed
   * the same, is one moment of the rank. */
  uint64_t changes_begun;
  uint64_t changes_done;
  uint64_t sketches[MPIDBG_SKETCH_COUNT]; /* words: the cells, row by row; 0 while it is empty */
  uint32_t phase;                         /* enum mpidbg_phase */
  uint32_t exited;
  int32_t pid;
  int32_t rank; /* the launcher's word until MPI_Init returns; -1 without one */
  int32_t size;
  uint32_t thread_multiple;
  uint64_t start_time;    /* field 22 of /proc/PID/stat, against reuse of the pid */
  uint64_t address;       /* of this header in the rank */
  uint32_t world;         /* text: equal among the ranks of one MPI_COMM_WORLD */
  uint32_t host;          /* text */
  uint32_t library;       /* text: MPI_Get_library_version */
  uint32_t call_names;    /* text: the names of the call numbers, space-separated */
  uint32_t python_module; /* the module that holds the interpreter */
  uint32_t sync_sends;
  uint32_t steering;     /* bits of enum mpidbg_steering */
  uint32_t forced_waits; /* calls and requests that a replay has made wait for one thing */
  uint32_t waiting;      /* enum mpidbg_start: where it is held until `control.start` */
  uint32_t segments;     /* text: the path of Open MPI's shared memory, up to the local rank */
  uint32_t fifos;        /* words: fifo_count of uint64_t: each local rank's FIFO head, or 0 */
  uint32_t fifo_count;
  uint64_t environment; /* words: see base/environment.h */
  uint64_t ending;      /* the signal that ends it, or MPIDBG_ENDED_...; SIGKILL leaves 0 */
  uint64_t failed_at;   /* nanoseconds of the wall clock, when it began to end badly */
  int64_t outlived;     /* the pid of another rank on its node that was gone by then, or 0 */
  int32_t mpi_threads[MPIDBG_MPI_THREADS]; /* the ids of MPI's own */
  /* From signal 1 on: the address of the program's handler, MPIDBG_HANDLER_OURS, or 0. */
  uint64_t signal_handlers[MPIDBG_SIGNALS];
  int64_t alarm_due; /* the second of CLOCK_MONOTONIC by which its latest alarm has rung, or 0 */
  struct mpidbg_constants constants;
  uint64_t bypasser; /* text: the first library whose MPI calls went past the shim */
  uint64_t gaps[MPIDBG_GAP_COUNT];
  struct mpidbg_control control;
  struct mpidbg_watch watch;
  struct mpidbg_fences fences;
  struct mpidbg_memory memory;
  struct mpidbg_trapping trapping;
  struct mpidbg_log log;
  struct mpidbg_table tables[MPIDBG_TABLE_COUNT];
};

#endif
