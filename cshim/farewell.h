/* Notes how a rank leaves without MPI's help: by exit(), or by a Python exception. */
#ifndef MPIDBG_FAREWELL_H
#define MPIDBG_FAREWELL_H

void farewell_init(void);

#endif
