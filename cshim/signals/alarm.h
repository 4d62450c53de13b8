/* Tells readers when the program's alarm is due, since that can wake a rank that waits.
 *
 * The thread that sets the alarm writes `header->alarm_due`, which is one whole word. */
#ifndef MPIDBG_SIGNALS_ALARM_H
#define MPIDBG_SIGNALS_ALARM_H

/* After the alarm has been set, and once there is a state file. Safe in a signal handler. */
void alarm_publish(void);

#endif
