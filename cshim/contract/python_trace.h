/* How gdb stops a rank at a line of Python: `mpidbg_python_trace` in the shim. See
 * watch/python_trace.h. Part of the contract: see contract/state.h.
 *
 * gdb writes while the rank stands still, and the shim reads and writes only with the GIL.
 */
#ifndef MPIDBG_CONTRACT_PYTHON_TRACE_H
#define MPIDBG_CONTRACT_PYTHON_TRACE_H

#include <stdint.h>

#define MPIDBG_PYTHON_LINES 64

enum mpidbg_asking {
  MPIDBG_ASKING_NOTHING, /* but whether gdb is still there */
  MPIDBG_ASKING_LINE,    /* the thread is at one of the lines, in some file */
  MPIDBG_ASKING_STEP,    /* its step may be over */
};

enum mpidbg_reply {
  MPIDBG_REPLY_NONE,
  MPIDBG_REPLY_HEARD,
  MPIDBG_REPLY_OTHER_FILE, /* so do not ask that again in this file */
};

struct mpidbg_python_trace {
  uint32_t asking;       /* enum mpidbg_asking */
  int32_t previous_line; /* in the thread's frame, or 0 */
  uint32_t reply;        /* enum mpidbg_reply */
  /* The rest is gdb's. The shim zeroes it if gdb is gone. */
  uint32_t generation; /* another after each change; 0 ends the tracing */
  int32_t step_thread; /* the tid, or 0 */
  int32_t step_depth;  /* in frames; the shim lowers it as they return */
  int32_t step_first;  /* the lines that it is to leave; the shim clears them on a return */
  int32_t step_last;
  uint32_t steps_into; /* so that deeper frames count too */
  uint32_t line_count;
  /* A statement counts when the thread comes to it from another. With 0 as its last line, each
   * visit of its first counts. */
  int32_t first_lines[MPIDBG_PYTHON_LINES];
  int32_t last_lines[MPIDBG_PYTHON_LINES];
};

#endif
