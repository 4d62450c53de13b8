/* Notes how a rank leaves without MPI's help: by exit(), or by a Python exception. */
#ifndef MPIDBG_ENTRY_EXIT_HOOKS_H
#define MPIDBG_ENTRY_EXIT_HOOKS_H

void exit_hooks_init(void);

#endif
