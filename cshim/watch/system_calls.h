/* Which memory a system call uses, for those that programs often sit in. */
#ifndef MPIDBG_WATCH_SYSTEM_CALLS_H
#define MPIDBG_WATCH_SYSTEM_CALLS_H

#include "base/ranges.h"

/* A pin is a range of memory that must not be protected while the call runs. */
enum { MOST_PINS = 4 };

enum system_call {
  CALL_IS_KNOWN,  /* it uses only its pins */
  CALL_FILLS,     /* and writes the first of them */
  CALL_DRAINS,    /* and reads all of the first */
  CALL_IS_OPAQUE, /* it may use any memory */
};

enum system_call system_call_examine(int number, const int64_t arguments[6],
                                     struct range pins[MOST_PINS]);

/* What a call means for the fences of heap blocks. */
enum system_call_effect {
  CALL_IS_PLAIN,
  CALL_MAPS,         /* it may add to the process's mappings */
  CALL_ONLY_MAPS,    /* and leaves the memory that is in use alone */
  CALL_HIDES_WRITES, /* from then on, memory is written outside any call, or faults go past us */
  CALL_SETS_HANDLER,
};

enum system_call_effect system_call_effect(int number, const int64_t arguments[6]);

/* Whether an opaque call may not come back to the trap that would end a step over it. Ask once no
 * edge is protected. */
bool system_call_may_escape(int number, const int64_t arguments[6]);

/* The first parts that a writev() reads, as C++ streams use it. Also once no edge is protected. */
int system_call_gathers(int number, const int64_t arguments[6], struct range parts[MOST_PINS]);

#endif
