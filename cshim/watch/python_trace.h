/* Lets gdb stop a rank at a line of Python, which has no instruction of its own to break on.
 *
 * gdb lists the lines in mpidbg_python_trace and sends SIGURG. The shim then becomes the
 * interpreter's trace function, as pdb would, and calls mpidbg_python_line() at those lines. gdb
 * has a breakpoint there, and itself compares the file and evaluates the condition.
 *
 * Until then nothing of this runs. The shim stops tracing when the list is empty, and when a call
 * of that function gets no reply.
 */
#ifndef MPIDBG_WATCH_PYTHON_TRACE_H
#define MPIDBG_WATCH_PYTHON_TRACE_H

#include "base/shim.h"
#include "contract/python_trace.h"

extern EXPORT volatile struct mpidbg_python_trace mpidbg_python_trace;
EXPORT void mpidbg_python_line(void);

void python_trace_init(void);

/* In the thread that is about to start another, which could otherwise pass a line untraced. */
void python_trace_before_thread(void);

#endif
