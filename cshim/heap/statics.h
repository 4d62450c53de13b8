/* The static data of the program and its libraries, and the variables in it. */
#ifndef MPIDBG_HEAP_STATICS_H
#define MPIDBG_HEAP_STATICS_H

#include "heap/region.h"

/* Takes the lock itself, because the loader's own lock must come first. */
void statics_refresh(void);

/* The same, if a library has come or gone since. */
void statics_follow_loader(void);

/* With the lock held. Reads a file's symbol table the first time that a buffer lies in it. */
bool statics_find(int64_t address, struct region *region);

#endif
