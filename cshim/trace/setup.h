/* Starts and ends what the options ask for. No lock. */
#ifndef MPIDBG_TRACE_SETUP_H
#define MPIDBG_TRACE_SETUP_H

/* As the state is made, so that a debugger knows of it. */
void steering_publish(void);

/* Within the call that starts MPI, once the rank is known. */
void steering_start(void);

void steering_finish(void);

#endif
