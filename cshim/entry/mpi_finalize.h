/* MPI_Finalize, which runs the program's callbacks before it takes the rank out of the job. */
#ifndef MPIDBG_ENTRY_MPI_FINALIZE_H
#define MPIDBG_ENTRY_MPI_FINALIZE_H

/* After MPI_Init. */
void finalize_follow_callbacks(void);

#endif
