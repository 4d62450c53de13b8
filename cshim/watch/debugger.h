/* The shim's side of its exchanges with gdb and `mpidbg run`. Callers hold the lock, unless it
 * says otherwise. */
#ifndef MPIDBG_WATCH_DEBUGGER_H
#define MPIDBG_WATCH_DEBUGGER_H

#include "base/shim.h"

/* gdb keeps a breakpoint here, and reads what happened from the header. */
EXPORT void mpidbg_event(void);

/* Tells gdb, if it has named this request. */
void debugger_request_over(uint64_t number);

/* So that gdb can put its debug registers on a request from a site that it follows. */
void debugger_request_posted(uint32_t index);

/* Only a reader can turn a site into a line, so this asks one, and waits for the answer. */
bool debugger_chooses(uint32_t site);

/* Waits until a debugger has attached, or has chosen not to. No lock. */
void debugger_hold_start(enum mpidbg_start place);

/* Before MPI ends the job. Waits for a reader that wants cores or has scripts to run. No lock. */
void debugger_hold_abort(void);

/* Before a faulty rank ends. Waits for a few seconds at most, so that a reader can compare its
 * variables with those of the others. No lock. */
void debugger_hold_leaving(void);

/* Raises an event for gdb. False if none is attached. No lock. */
bool debugger_tell(enum mpidbg_event event, uint64_t value);

/* Waits until a reader lets it go, or the job is ended. No lock. */
void debugger_hold(void);

/* Stops the thread at a guilty instruction, until gdb lets it go or the job is ended. No lock. */
void debugger_stop_at(uint32_t seen);

/* The same at a write past a heap block, which may also come before there is a state file. The
 * first tells whether that is so, and the thread is to stop. No lock. */
bool debugger_holds_without_state(void);
void debugger_stop_at_overrun(void);

#endif
