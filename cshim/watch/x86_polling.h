/* Tells a load that polls a flag from one whose value is computed with. The bytes may be anything.
 */
#ifndef MPIDBG_WATCH_X86_POLLING_H
#define MPIDBG_WATCH_X86_POLLING_H

#include "base/x86.h"

enum { X86_POLLING_REACH = 208 }; /* no more bytes are read */

/* Whether what the first instruction loads is only moved about, and then compared or returned. */
bool x86_load_is_tested(const uint8_t *code);

/* Whether the processor makes it atomic, as programs do on purpose beside MPI's atomics. */
bool x86_is_atomic(const uint8_t *code);

#endif
