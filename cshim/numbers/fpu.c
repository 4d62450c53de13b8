#include "numbers/fpu.h"

#if defined(__x86_64__)

#include <cpuid.h>

/* The parts of the XSAVE area in a signal's frame. One that is not in use is all zeros. */
enum part { SSE = 1, UPPER_YMM = 2, MASKS = 5, UPPER_ZMM = 6, LATER_ZMM = 7, PARTS };
enum { KERNELS_MARK = 464, PARTS_IN_USE = 512, HAS_XSAVE = 0x46505853, XMM_BYTES = 16 };

static unsigned offsets[PARTS] = {[SSE] = offsetof(struct _libc_fpstate, _xmm)};

void fpu_init(void) {
  enum { XSAVE_LEAF = 13 };
  unsigned unused[3];
  for (unsigned part = UPPER_YMM; part < PARTS; part++)
    __cpuid_count(XSAVE_LEAF, part, unused[0], offsets[part], unused[1], unused[2]);
}

static uint64_t *parts_in_use(const ucontext_t *context) {
  uint8_t *area = (uint8_t *)context->uc_mcontext.fpregs;
  return *(uint32_t *)(area + KERNELS_MARK) == HAS_XSAVE ? (uint64_t *)(area + PARTS_IN_USE) : NULL;
}

static uint8_t *in_part(const ucontext_t *context, enum part part, unsigned offset) {
  const uint64_t *used = parts_in_use(context);
  bool is_there = part == SSE || (used && *used >> part & 1);
  return is_there ? (uint8_t *)context->uc_mcontext.fpregs + offsets[part] + offset : NULL;
}

static uint8_t *place_of(const ucontext_t *context, unsigned number, unsigned offset) {
  if (number >= 16)
    return in_part(context, LATER_ZMM, (number - 16) * VECTOR_BYTES + offset);
  if (offset >= 2 * XMM_BYTES)
    return in_part(context, UPPER_ZMM, (number - 1) * 2 * XMM_BYTES + offset);
  return in_part(context, offset < XMM_BYTES ? SSE : UPPER_YMM,
                 number * XMM_BYTES + offset % XMM_BYTES);
}

uint32_t *context_mxcsr(ucontext_t *context) {
  uint64_t *used = parts_in_use(context);
  if (used)
    *used |= 1 << SSE;
  return &context->uc_mcontext.fpregs->mxcsr;
}

void context_vector(const ucontext_t *context, unsigned number, uint8_t bytes[VECTOR_BYTES]) {
  memset(bytes, 0, VECTOR_BYTES);
  for (unsigned offset = 0; offset < VECTOR_BYTES; offset += XMM_BYTES) {
    const uint8_t *place = place_of(context, number, offset);
    if (place)
      memcpy(bytes + offset, place, XMM_BYTES);
  }
}

void context_set_lane(ucontext_t *context, unsigned number, unsigned offset, const void *value,
                      unsigned width) {
  uint8_t *place = place_of(context, number, offset);
  if (place)
    memcpy(place, value, width);
}

uint64_t context_lanes(const ucontext_t *context, unsigned mask) {
  if (!mask)
    return UINT64_MAX;
  const uint8_t *place = in_part(context, MASKS, mask * sizeof(uint64_t));
  return place ? *(const uint64_t *)place : 0;
}

#endif
