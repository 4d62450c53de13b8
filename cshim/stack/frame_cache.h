/* Unwinds a thread's stack from memory, frame by frame.
 *
 * A recursion makes new stacks without end, but out of the same few frames. A frame is known by its
 * return address and stack pointer, and those tell where its caller's return address lies.
 */
#ifndef MPIDBG_STACK_FRAME_CACHE_H
#define MPIDBG_STACK_FRAME_CACHE_H

#include "stack/site.h"
#include "stack/trace.h"

enum { KNOWN_FRAMES = 1024, KNOWN_CODES = 512 };

/* Starts zeroed. Newer entries displace older ones. */
struct frame_cache {
  struct known_frame {
    uintptr_t word, sp;
    uint32_t slot_offset, sp_offset; /* of its caller, from `sp` */
    uint8_t sequel;
    struct code code;
  } frames[KNOWN_FRAMES];
  struct known_code {
    uintptr_t pc;
    struct code code;
  } codes[KNOWN_CODES];
};

/* Completes a trace that has only its `pc` and `sp`, and room for a whole stack. */
void frame_cache_trace(struct frame_cache *cache, struct trace *trace);

#endif
