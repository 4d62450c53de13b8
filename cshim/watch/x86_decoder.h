/* Tells how an SSE, VEX or EVEX instruction touches memory. The bytes may be any other instruction,
 * or none at all. None of these reads more than X86_LONGEST_HEAD of them. */
#ifndef MPIDBG_WATCH_X86_DECODER_H
#define MPIDBG_WATCH_X86_DECODER_H

#include "base/x86.h"

/* The width of a packed vector operand; 0 for any other. */
unsigned x86_vector_bytes(const uint8_t *code);

/* The same, only for a plain store of a whole vector. */
unsigned x86_stored_bytes(const uint8_t *code);

/* Whether a mask decides which lanes it touches. */
bool x86_is_masked(const uint8_t *code);

/* Compilers turn `c ? a : b` on vectors into a comparison and a mask, or into one instruction. */
enum { X86_MASKS = 1, X86_COMPARES = 2, X86_CHOOSES = X86_MASKS | X86_COMPARES };

/* One of those, or 0. */
unsigned x86_part_in_choice(const uint8_t *code);

#endif
