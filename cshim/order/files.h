/* Logs what a rank writes to files. Only what the file's own handle tells is asked of MPI. */
#ifndef MPIDBG_ORDER_FILES_H
#define MPIDBG_ORDER_FILES_H

#include "record/request.h"

/* Of a request that the program has a handle for. The lock is held. */
void files_note_end(const struct request_private *request);

#endif
