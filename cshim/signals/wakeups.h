/* Tells readers what could wake a rank that waits: the program's signal handlers, and its alarm.
 *
 * The kernel shows only which signals are caught, and that includes those that we catch.
 */
#ifndef MPIDBG_SIGNALS_WAKEUPS_H
#define MPIDBG_SIGNALS_WAKEUPS_H

/* After the signal's action has changed. Safe in a signal handler. */
void wakeups_note_handler(int number);

/* What was set before there was a state file, or past our sigaction(). */
void wakeups_note_all(void);

#endif
