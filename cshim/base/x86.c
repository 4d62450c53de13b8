#include "base/x86.h"

static struct x86_head evex_head(const uint8_t *code) {
  unsigned first = ~code[1], second = ~code[2], third = ~code[3];
  return (struct x86_head){X86_EVEX,
                           .map = code[1] & 3,
                           .prefix = code[2] & 3,
                           .opcode = code[4],
                           .bytes = 16 << (code[3] >> 5 & 3),
                           .rex = (first >> 5 & 7) | (code[2] >> 4 & X86_W) | (first & X86_HIGH_R),
                           .source = (second >> 3 & 15) | (third << 1 & 16),
                           .mask = code[3] & 7,
                           .broadcast = code[3] & 0x10,
                           .length = 5};
}

static struct x86_head vex_head(const uint8_t *code) {
  bool is_long = code[0] == 0xc4;
  unsigned first = ~code[1], last = code[1 + is_long];
  return (struct x86_head){X86_VEX,
                           .map = is_long ? code[1] & 3 : 1,
                           .prefix = last & 3,
                           .opcode = code[2 + is_long],
                           .bytes = last & 4 ? 32 : 16,
                           .rex = is_long ? (first >> 5 & 7) | (last >> 4 & X86_W)
                                          : first >> 5 & X86_R,
                           .source = ~last >> 3 & 15,
                           .length = 3 + is_long};
}

struct x86_head x86_head(const uint8_t *code) {
  if (code[0] == 0x62)
    return evex_head(code);
  if ((code[0] & 0xfe) == 0xc4)
    return vex_head(code);
  struct x86_head head = {X86_SSE, .prefix = code[0] == 0x66, .bytes = 16};
  if ((code[0] & 0xfe) == 0xf2)
    head.prefix = 3U - (code[0] & 1U);
  const uint8_t *next = code + (head.prefix != 0);
  if ((*next & 0xf0) == 0x40)
    head.rex = *next++ & 15;
  if (*next == 0x0f) {
    unsigned opcode = *++next;
    if (opcode == 0x38 || opcode == 0x3a) {
      head.map = *next++ == 0x38 ? 2 : 3;
    } else {
      head.map = (opcode >= 0x10 && opcode < 0x40) || (opcode >= 0x50 && opcode < 0x80) ||
                 opcode == 0xc2 || opcode == 0xc6 || opcode >= 0xd0;
    }
    head.opcode = *next;
  } else if (*next == 0x89) { /* the one other instruction that moves numbers about */
    head.opcode = *next;
  }
  head.length = next + 1 - code;
  return head;
}
