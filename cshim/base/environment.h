/* Keeps the environment where a reader finds it after the rank has ended, since the reader must
 * mask its values in what the rank left: the text of an exception, or the name of a file.
 *
 * `header->environment` is the first of a list of blocks, each a text and the next block. It is
 * written last, so a list that a reader finds is whole. */
#ifndef MPIDBG_BASE_ENVIRONMENT_H
#define MPIDBG_BASE_ENVIRONMENT_H

/* Adds to what earlier calls have kept. */
void environment_keep(void);

#endif
