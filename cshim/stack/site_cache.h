/* Recognises a stack that the thread has had before, without unwinding it.
 *
 * The return address and stack pointer are not enough: a helper called from two lines has the same
 * pair. So a trace keeps where each return address lay, and is confirmed by reading those words.
 */
#ifndef MPIDBG_STACK_SITE_CACHE_H
#define MPIDBG_STACK_SITE_CACHE_H

#include "base/witness.h"
#include "stack/trace.h"

/* Good until the thread's next call. `sp` is any address in the shim's outermost frame. */
const struct trace *site_cache_trace(uintptr_t pc, uintptr_t sp);

/* Whether it is what site_cache_trace() would return. */
bool site_cache_confirms(const struct trace *trace, uintptr_t pc, uintptr_t sp);

/* While it holds, the thread's traces stay good. Without a word if they are not good now. */
struct witness site_cache_witness(void);

/* From any thread, once a library has gone: another may get its addresses. */
void site_caches_outdate(void);

void site_cache_release(void);

#endif
