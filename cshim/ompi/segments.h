/* Open MPI's shared-memory segments, each of which starts with one local rank's FIFO.
 * `header->fifo_count` is written last, so a reader that sees it finds the FIFOs too. */
#ifndef MPIDBG_OMPI_SEGMENTS_H
#define MPIDBG_OMPI_SEGMENTS_H

/* Notes the FIFOs and the segments' name in the header. Takes the lock, unless this thread has. */
void segments_note(void);

#endif
