#include "watch/x86_polling.h"

enum { MOST_INSTRUCTIONS = 16, RAX = 0, IN_MEMORY = 16, TWO_BYTES = 0x100, LOCK = 0xf0 };

struct instruction {
  unsigned opcode; /* with TWO_BYTES after 0f */
  unsigned rex;
  unsigned reg, rm; /* numbers of registers; `rm` may be IN_MEMORY */
  uint64_t address; /* how it spells its memory operand */
  const uint8_t *past_opcode, *past_operands;
};

static struct instruction decode(const uint8_t *code) {
  struct instruction found = {0};
  code += *code == 0x66;
  unsigned rex = found.rex = (*code & 0xf0) == 0x40 ? *code++ : 0;
  found.opcode = *code == 0x0f ? TWO_BYTES | *++code : *code;
  found.past_opcode = ++code;
  unsigned mode = *code >> 6, base = *code & 7;
  found.reg = (*code >> 3 & 7) | (rex & X86_R) << 1;
  found.rm = mode == 3 ? base | (rex & X86_B) << 3 : IN_MEMORY;
  found.address = *code++ & 0xc7;
  const uint8_t *rest = code;
  if (mode != 3 && base == 4)
    base = *code++ & 7;
  code += mode == 2 || (mode == 0 && base == 5) ? 4 : mode == 1;
  for (; rest < code; rest++)
    found.address = found.address << 8 | *rest;
  found.past_operands = code;
  return found;
}

/* Where the loaded value has got to. */
struct copies {
  unsigned registers;
  uint64_t address;
};

static bool has_copy(const struct copies *copies, const struct instruction *one, unsigned operand) {
  return operand == IN_MEMORY ? one->address == copies->address : copies->registers >> operand & 1;
}

static void move(struct copies *copies, const struct instruction *one, unsigned from, unsigned to) {
  bool is_copy = has_copy(copies, one, from);
  if (to != IN_MEMORY)
    copies->registers = (copies->registers & ~(1U << to)) | (unsigned)is_copy << to;
  else if (is_copy)
    copies->address = one->address;
}

/* At once, or right after a plain load. */
static bool is_compared_as_real(const uint8_t *code) {
  struct x86_head head = x86_head(code);
  if (head.map == 1 && head.opcode == 0x10 && head.prefix >= 2) {
    const uint8_t as_move[] = {0x8b, code[head.length], code[head.length + 1], 0, 0, 0, 0};
    code += head.length + (decode(as_move).past_operands - as_move) - 1;
    head = x86_head(code);
  }
  return head.map == 1 && (head.opcode & 0xfe) == 0x2e;
}

bool x86_load_is_tested(const uint8_t *code) {
  enum { AND = 4, CMP = 7, KEPT_BY_CALLS = 0xf028 };
  struct copies copies = {0, decode(code).address};
  if (is_compared_as_real(code))
    return true;
  for (int count = 0; count < MOST_INSTRUCTIONS; count++) {
    struct instruction one = decode(code);
    code = one.past_operands;
    switch (one.opcode) {
    case 0x20 ... 0x23: /* and */
    case 0x38 ... 0x3b: /* cmp */
    case 0x84 ... 0x85: /* test */
      return has_copy(&copies, &one, one.rm) || has_copy(&copies, &one, one.reg);
    case 0x80 ... 0x83:
      return (one.reg % 8 == CMP || one.reg % 8 == AND) && has_copy(&copies, &one, one.rm);
    case 0xf6 ... 0xf7:
      return one.reg % 8 == 0 && has_copy(&copies, &one, one.rm);
    case 0x24 ... 0x25:
    case 0x3c ... 0x3d:
    case 0xa8 ... 0xa9:
    case 0xc3: /* ret: the caller may do anything with it */
      return has_copy(&copies, &one, RAX);
    case 0x63:
    case 0x8a ... 0x8b:
    case TWO_BYTES | 0xb6 ... TWO_BYTES | 0xb7:
    case TWO_BYTES | 0xbe ... TWO_BYTES | 0xbf:
      move(&copies, &one, one.rm, one.reg);
      if (!count) /* the same spelling may soon mean another address */
        copies.address = UINT64_MAX;
      break;
    case 0x88 ... 0x89:
      move(&copies, &one, one.reg, one.rm);
      break;
    /* A poll may make a call, as for progress, before it looks at the value. */
    case 0x31: /* xor */
      copies.registers &= ~(1U << one.rm);
      break;
    case 0x8d: /* lea */
      copies.registers &= ~(1U << one.reg);
      break;
    case 0xb8 ... 0xbf: /* mov of a number */
      copies.registers &= ~(1U << ((one.opcode & 7) | (one.rex & X86_B) << 3));
      code = one.past_opcode + (one.rex & X86_W ? 8 : 4);
      break;
    case 0xe8: /* call */
      copies.registers &= KEPT_BY_CALLS;
      code = one.past_opcode + 4;
      break;
    case 0x5d: /* pop %rbp */
    case 0x90:
    case 0x98: /* cltq */
    case 0xc9: /* leave */
      code = one.past_opcode;
      break;
    default:
      return false;
    }
  }
  return false;
}

bool x86_is_atomic(const uint8_t *code) {
  return code[*code == 0x66] == LOCK || (decode(code).opcode & ~1U) == 0x86;
}
