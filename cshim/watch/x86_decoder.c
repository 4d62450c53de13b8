#include "watch/x86_decoder.h"

struct vector_instruction {
  unsigned map;    /* 1 for opcodes after 0f, 2 after 0f 38, 3 after 0f 3a; 0 if it is none */
  unsigned prefix; /* 0, or 1 to 3 for 66, f3 and f2 */
  unsigned opcode;
  unsigned bytes; /* of its registers */
  bool masked, broadcast;
};

static struct vector_instruction decode(const uint8_t *code) {
  if (code[0] == 0x62)
    return (struct vector_instruction){
        code[1] & 3, code[2] & 3, code[4], 16 << (code[3] >> 5 & 3), code[3] & 7, code[3] & 0x10};
  if (code[0] == 0xc4) {
    bool moves_masked =
        (code[1] & 3) == 2 && ((code[3] & 0xfc) == 0x2c || (code[3] & 0xfd) == 0x8c);
    return (struct vector_instruction){code[1] & 3, code[2] & 3, code[3], code[2] & 4 ? 32 : 16,
                                       .masked = moves_masked};
  }
  if (code[0] == 0xc5)
    return (struct vector_instruction){1, code[1] & 3, code[2], .bytes = code[1] & 4 ? 32 : 16};
  unsigned prefix = code[0] == 0x66 ? 1 : 0;
  prefix = (code[0] & 0xfe) == 0xf2 ? 3U - (code[0] & 1U) : prefix;
  code += prefix != 0;
  code += (code[0] & 0xf0) == 0x40; /* REX */
  if (code[0] != 0x0f)
    return (struct vector_instruction){0};
  if (code[1] == 0x38 || code[1] == 0x3a)
    return (struct vector_instruction){code[1] == 0x38 ? 2 : 3, prefix, code[2], .bytes = 16};
  bool is_vector = (code[1] >= 0x10 && code[1] < 0x40) || (code[1] >= 0x50 && code[1] < 0x80) ||
                   code[1] == 0xc2 || code[1] == 0xc6 || code[1] >= 0xd0;
  return (struct vector_instruction){is_vector, prefix, code[1], .bytes = 16};
}

static bool is_scalar(struct vector_instruction vector) {
  unsigned opcode = vector.opcode;
  if (vector.map == 1)
    return (vector.prefix >= 2 && opcode != 0x6f && opcode != 0xf0) || opcode == 0x6e ||
           opcode == 0x12 || opcode == 0x16 || opcode == 0x2e || opcode == 0x2f;
  bool is_broadcast = (opcode & 0xfe) == 0x18 || (opcode & 0xfe) == 0x58;
  bool is_fused = opcode >= 0x99 && opcode <= 0xbf && (opcode & 9) == 9;
  return !vector.map || (vector.map == 2 && (is_broadcast || is_fused));
}

unsigned x86_vector_bytes(const uint8_t *code) {
  struct vector_instruction vector = decode(code);
  return is_scalar(vector) || vector.broadcast ? 0 : vector.bytes;
}

bool x86_is_masked(const uint8_t *code) { return decode(code).masked; }

/* An `and` alone is how fabs() is done. */
unsigned x86_part_in_choice(const uint8_t *code) {
  struct vector_instruction vector = decode(code);
  unsigned opcode = vector.opcode;
  if (!vector.map || (code[0] == 0x62 && (code[1] & 0xc || !(code[2] & 4))))
    return 0;
  if (vector.masked)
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
