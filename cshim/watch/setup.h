/* Sets the process and its threads up for watching, and makes the watch a client of signals. */
#ifndef MPIDBG_WATCH_SETUP_H
#define MPIDBG_WATCH_SETUP_H

#include "base/shim.h"

/* As the process becomes a rank, at any level, since a debugger may ask for a watch later. */
void watch_init(void);

/* The part of that which has to come before a second thread does. Any number of times. */
void watch_prepare_process(void);

/* Whether new threads must call the next. */
bool watch_wants_threads(void);

/* In a thread that has just begun. Returns how much of its stack to leave unused. */
size_t watch_adopt_new_thread(void);

#endif
