/* Notes the uncaught exception that ends a rank in Python. */
#ifndef MPIDBG_CRASH_PYTHON_EXCEPTION_H
#define MPIDBG_CRASH_PYTHON_EXCEPTION_H

/* Once, as MPI starts. Does nothing in a process without Python. */
void python_exception_init(void);

#endif
