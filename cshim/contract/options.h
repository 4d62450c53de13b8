/* The environment variables that the shim reads, each without its MPIDBG_.
 *
 * read/state/options.py parses this table. `mpidbg run` sets those that are BY_RUN, and clears any
 * that it has inherited. It carries both kinds to other nodes. A switch is on if its variable
 * exists.
 */
#ifndef MPIDBG_CONTRACT_OPTIONS_H
#define MPIDBG_CONTRACT_OPTIONS_H

#define MPIDBG_OPTIONS(OPTION)                                                                     \
  OPTION(JOB, BY_RUN)           /* the job's folder; without it, the shim does nothing */          \
  OPTION(HOSTS, BY_RUN)         /* the folder that all nodes share; see base/rendezvous.h */       \
  OPTION(LEVEL, BY_RUN)         /* record, check or watch */                                       \
  OPTION(HELD_START, BY_RUN)    /* wait for a debugger; the value is the pid of `mpidbg run` */    \
  OPTION(HELD_ABORT, BY_RUN)    /* wait for a reader before MPI ends the job */                    \
  OPTION(KEEP_GOING, BY_RUN)    /* do not stop at an access to a watched buffer */                 \
  OPTION(NO_ASLR, BY_RUN)       /* switch address randomisation off */                             \
  OPTION(REDZONES, BY_RUN)      /* pad heap blocks */                                              \
  OPTION(NANS, BY_RUN)          /* trace NaNs and infinities */                                    \
  OPTION(UNINITIALIZED, BY_RUN) /* fill fresh heap blocks, and trace what they are filled with */  \
  OPTION(ALL_TRAPS, BY_RUN)     /* never pause the floating-point traps */                         \
  OPTION(LEAKS, BY_RUN)         /* list every handle that is not freed */                          \
  OPTION(SYNC_SENDS, BY_RUN)    /* make standard sends synchronous */                              \
  OPTION(SYNC_COLLECTIVES, BY_RUN) /* put a barrier before each blocking collective */             \
  OPTION(TRACE, BY_RUN)            /* the folder to write a trace to */                            \
  OPTION(TRACE_LIMIT, BY_RUN)      /* in bytes, for each rank */                                   \
  OPTION(REPLAY, BY_RUN)           /* the folder of a trace to follow */                           \
  OPTION(STOP_RANK, BY_RUN)        /* that gdb is to stop in a replay, */                          \
  OPTION(STOP_CALL, BY_RUN)        /* at the call with this number */                              \
  OPTION(SEED, BY_RUN)             /* shuffle matches and completions */                           \
  OPTION(CHOICES, BY_RUN)        /* the folder of files that guide that; see contract/replay.h */  \
  OPTION(WATCH_BY_SITE, BY_RUN)  /* ask `mpidbg run` which call sites to watch */                  \
  OPTION(WATCH_SIZE, BY_RUN)     /* fence only heap blocks of so many bytes, at any cost */        \
  OPTION(WATCH_WITHOUT, BY_USER) /* keys, steps or both: means of watching to leave unused */      \
  OPTION(NO_TRAPS, BY_USER)      /* do without floating-point traps, as most processors must */    \
  OPTION(NO_PLANS, BY_USER)      /* for tests: work every call out anew; see record/plan.h */      \
  OPTION(SHRINK, BY_USER)        /* divides the sizes of the tables, so that a test can fill them */

#endif
