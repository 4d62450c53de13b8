/* Keeps the environment where a reader finds it after the rank has ended, since the reader must
 * mask its values in what the rank left: the text of an exception, or the name of a file.
 *
 * The low half of `header->environment` is the first of a list of blocks, each a text and the next
 * block. The high half is a checksum of the texts, since a damaged list would let secrets through.
 * It is written last, so a list that a reader finds is whole. */
#ifndef MPIDBG_BASE_ENVIRONMENT_H
#define MPIDBG_BASE_ENVIRONMENT_H

/* Adds to what earlier calls have kept. */
void environment_keep(void);

#endif
