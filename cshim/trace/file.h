/* The file of this rank's trace (see contract/trace.h). Callers hold the lock.
 *
 * Storage is allocated before it is mapped, and some of the disk is left to the program. When there
 * is no more, the trace ends with the reason, and the rest of these functions do nothing. */
#ifndef MPIDBG_TRACE_FILE_H
#define MPIDBG_TRACE_FILE_H

#include "base/shim.h"
#include "contract/trace.h"

enum { LONGEST_CHUNK = 60000 };

#pragma GCC visibility push(hidden)
extern bool trace_is_written;
#pragma GCC visibility pop

void trace_file_open(const char *path, uint64_t most_bytes);
void trace_file_close(enum mpidbg_trace_ending ending);

void trace_file_add_chunk(enum mpidbg_chunk_kind kind, const void *data, size_t bytes);

/* Room for one event, or NULL. It counts once trace_file_commit() has been given its end. */
uint8_t *trace_file_room(void);
void trace_file_commit(uint8_t *end);

#endif
