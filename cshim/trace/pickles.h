/* Recognises the pickle of one int, float or numpy.float64, in protocols 4 and 5. */
#ifndef MPIDBG_TRACE_PICKLES_H
#define MPIDBG_TRACE_PICKLES_H

#include "base/shim.h"
#include "contract/trace.h"

/* MPIDBG_CONTENT_BYTES for anything else. */
static inline enum mpidbg_content pickled_number(const uint8_t *data, size_t bytes,
                                                 uint64_t *bits) {
  static const char numpy_start[] = "C\x08", numpy_end[] = "\x94\x86\x94R\x94.";
  enum { PROTOCOL = 0x80, FRAME = 0x95, FRAME_BYTES = 9, LONGEST = 160 };
  enum { NUMPY_TAIL = sizeof numpy_start - 1 + sizeof *bits + sizeof numpy_end - 1 };
  if (bytes < 5 || bytes > LONGEST || data[0] != PROTOCOL || data[bytes - 1] != '.')
    return MPIDBG_CONTENT_BYTES;
  const uint8_t *code = data + 2 + (data[2] == FRAME ? FRAME_BYTES : 0), *end = data + bytes;
  ptrdiff_t length = end - code - 2;
  if (length == sizeof *bits && *code == 'G') {
    memcpy(bits, code + 1, sizeof *bits);
    *bits = __builtin_bswap64(*bits);
    return MPIDBG_CONTENT_REALS;
  }
  if ((length == 1 && *code == 'K') || (length == 2 && *code == 'M') ||
      (length == 4 && *code == 'J')) {
    int32_t integer = 0;
    memcpy(&integer, code + 1, length);
    *bits = (int64_t)integer;
    return MPIDBG_CONTENT_INTEGERS;
  }
  if (length < NUMPY_TAIL || memcmp(end - NUMPY_TAIL, numpy_start, sizeof numpy_start - 1) != 0 ||
      memcmp(end - (sizeof numpy_end - 1), numpy_end, sizeof numpy_end - 1) != 0 ||
      !memmem(data, bytes,
              "\x02"
              "f8",
              3))
    return MPIDBG_CONTENT_BYTES;
  memcpy(bits, end - NUMPY_TAIL + sizeof numpy_start - 1, sizeof *bits);
  return MPIDBG_CONTENT_REALS;
}

#endif
