#include "watch/x86_decoder.h"

static bool is_masked(struct x86_head vector) {
  bool moves_masked = (vector.opcode & 0xfc) == 0x2c || (vector.opcode & 0xfd) == 0x8c;
  return vector.mask || (vector.encoding == X86_VEX && vector.map == 2 && moves_masked);
}

static bool is_scalar(struct x86_head vector) {
  unsigned opcode = vector.opcode;
  if (vector.map == 1)
    return (vector.prefix >= 2 && opcode != 0x6f && opcode != 0xf0) || opcode == 0x6e ||
           opcode == 0x12 || opcode == 0x16 || opcode == 0x2e || opcode == 0x2f;
  bool is_broadcast = (opcode & 0xfe) == 0x18 || (opcode & 0xfe) == 0x58;
  bool is_fused = opcode >= 0x99 && opcode <= 0xbf && (opcode & 9) == 9;
  return !vector.map || (vector.map == 2 && (is_broadcast || is_fused));
}

unsigned x86_vector_bytes(const uint8_t *code) {
  struct x86_head vector = x86_head(code);
  return is_scalar(vector) || vector.broadcast ? 0 : vector.bytes;
}

unsigned x86_stored_bytes(const uint8_t *code) {
  struct x86_head vector = x86_head(code);
  unsigned opcode = vector.opcode;
  bool stores_reals = (opcode == 0x11 || opcode == 0x29 || opcode == 0x2b) && vector.prefix < 2;
  bool stores_integers = (opcode == 0x7f || opcode == 0xe7) && vector.prefix;
  return vector.map == 1 && !vector.mask && (stores_reals || stores_integers) ? vector.bytes : 0;
}

bool x86_is_masked(const uint8_t *code) { return is_masked(x86_head(code)); }

/* An `and` alone is how fabs() is done. */
unsigned x86_part_in_choice(const uint8_t *code) {
  struct x86_head vector = x86_head(code);
  unsigned opcode = vector.opcode;
  if (!vector.map || (code[0] == 0x62 && (code[1] & 0xc || !(code[2] & 4))))
    return 0;
  if (is_masked(vector))
    return X86_CHOOSES;
  if (vector.map == 3)
    return opcode >= 0x4a && opcode <= 0x4c ? X86_CHOOSES : 0; /* blends */
  if (vector.map == 2 && (opcode == 0x10 || (opcode & 0xfe) == 0x14))
    return X86_CHOOSES;
  if (vector.map == 2)
    return opcode == 0x29 || opcode == 0x37 ? X86_COMPARES : 0;
  if (opcode == 0x55 || opcode == 0xdf) /* and-not */
    return X86_CHOOSES;
  if (opcode == 0x54 || opcode == 0xdb)
    return X86_MASKS;
  return opcode == 0xc2 || ((opcode & 0xec) == 0x64 && (opcode & 3) != 3) ? X86_COMPARES : 0;
}
