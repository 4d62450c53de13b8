/* What the kernel says of this process's mappings. */
#ifndef MPIDBG_BASE_MEMORY_MAPS_H
#define MPIDBG_BASE_MEMORY_MAPS_H

#include "base/ranges.h"

/* The text of /proc/self/maps, or NULL. Good until the next call; the lock is held. */
char *memory_maps_read(void);

/* Whether all of the range is private memory that can be read and written, and not a device's. So
 * its protection can be changed and put back. Asks the kernel; the lock is held. */
bool memory_maps_is_ordinary(struct range range);

/* The same, but it may be shared. */
bool memory_maps_is_writable_ram(struct range range);

#endif
