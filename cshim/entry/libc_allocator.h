/* The program's calls of malloc() and its kin. */
#ifndef MPIDBG_ENTRY_LIBC_ALLOCATOR_H
#define MPIDBG_ENTRY_LIBC_ALLOCATOR_H

/* Decides what is done for each block. It runs by itself, unless a library's constructor calls
 * MPI_Init first. */
void allocation_hook_init(void);

#endif
