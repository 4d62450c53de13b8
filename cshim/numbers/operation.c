#include "numbers/operation.h"

#if defined(__x86_64__)

#include "base/memory.h"
#include "base/x86.h"

#include <pthread.h>

enum { LONGEST_CLEARING = 5, FS_PREFIX = 0x64 };

struct instruction {
  uint8_t code[X86_LONGEST_INSTRUCTION + X86_LONGEST_HEAD];
  uintptr_t pc;
  unsigned skipped; /* prefixes of segments */
  bool is_thread_local;
  struct x86_head head;
};

/* What an opcode does. `order` spells its operands: r for the register of its ModRM byte, m for the
 * register or memory there, s for VEX's source, which is r without VEX. */
struct shape {
  enum mpidbg_operator kind;
  const char *order;
  unsigned width;
  bool is_scalar;
};

static bool fetch(struct instruction *instruction, uintptr_t pc) {
  *instruction = (struct instruction){.pc = pc};
  size_t on_page = MIN(page_bytes() - pc % page_bytes(), X86_LONGEST_INSTRUCTION);
  if (!memory_fetch(instruction->code, pc, X86_LONGEST_INSTRUCTION) &&
      !memory_fetch(instruction->code, pc, on_page))
    return false;
  const uint8_t *code = instruction->code;
  for (; code < instruction->code + 5 && (*code == FS_PREFIX || (*code & 0xe7) == 0x26); code++)
    instruction->is_thread_local |= *code == FS_PREFIX;
  instruction->skipped = code - instruction->code;
  instruction->head = x86_head(code);
  return true;
}

static const uint8_t *modrm_of(const struct instruction *instruction) {
  return instruction->code + instruction->skipped + instruction->head.length;
}

static bool has_memory(const struct instruction *instruction) {
  return *modrm_of(instruction) >> 6 != 3;
}

static unsigned register_in(const struct instruction *instruction, char field) {
  const struct x86_head *head = &instruction->head;
  unsigned modrm = *modrm_of(instruction);
  if (field == 's' && head->encoding != X86_SSE)
    return head->source;
  if (field != 'm')
    return (modrm >> 3 & 7) | (head->rex & X86_R) << 1 | (head->rex & X86_HIGH_R);
  unsigned high = head->encoding == X86_EVEX ? (head->rex & X86_X) << 3 : 0;
  return (modrm & 7) | (head->rex & X86_B) << 3 | high;
}

static uintptr_t general(const ucontext_t *context, unsigned number) {
  static const uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                   REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                   REG_R12, REG_R13, REG_R14, REG_R15};
  return context->uc_mcontext.gregs[places[number]];
}

/* EVEX counts a short displacement in operands of `bytes`. */
static uintptr_t address_of(const struct instruction *instruction, const ucontext_t *context,
                            unsigned bytes) {
  const struct x86_head *head = &instruction->head;
  const uint8_t *next = modrm_of(instruction);
  unsigned mode = *next >> 6, base = *next++ & 7;
  bool is_relative = mode == 0 && base == 5;
  uintptr_t address = instruction->is_thread_local ? (uintptr_t)pthread_self() : 0;
  if (base == 4) {
    unsigned index = (*next >> 3 & 7) | (head->rex & X86_X) << 2;
    address += index == 4 ? 0 : general(context, index) << (*next >> 6);
    base = *next++ & 7;
  }
  bool has_base = mode != 0 || base != 5;
  if (has_base)
    address += general(context, base | (head->rex & X86_B) << 3);
  if (mode == 1)
    return address + (int8_t)*next * (int64_t)(head->encoding == X86_EVEX ? bytes : 1);
  int32_t displacement = 0;
  if (mode == 2 || !has_base)
    memcpy(&displacement, next, sizeof displacement);
  bool has_immediate = head->map == 3 || (head->map == 1 && head->opcode == 0xc2);
  if (is_relative)
    address += instruction->pc + (next - instruction->code) + sizeof displacement + has_immediate;
  return address + displacement;
}

static struct shape basic_shape(const struct x86_head *head) {
  unsigned width = head->prefix & 1 ? sizeof(double) : sizeof(float);
  bool is_scalar = head->prefix >= 2;
  switch (head->opcode) {
  case 0x58:
    return (struct shape){MPIDBG_OPERATOR_ADD, "sm", width, is_scalar};
  case 0x5c:
    return (struct shape){MPIDBG_OPERATOR_SUBTRACT, "sm", width, is_scalar};
  case 0x59:
    return (struct shape){MPIDBG_OPERATOR_MULTIPLY, "sm", width, is_scalar};
  case 0x5e:
    return (struct shape){MPIDBG_OPERATOR_DIVIDE, "sm", width, is_scalar};
  case 0x51:
    return (struct shape){MPIDBG_OPERATOR_ROOT, "m", width, is_scalar};
  case 0x5a:
    return (struct shape){MPIDBG_OPERATOR_CONVERT, "m", width, is_scalar};
  case 0x5d: /* min */
  case 0x5f: /* max */
  case 0xc2:
    return (struct shape){MPIDBG_OPERATOR_COMPARE, "sm", width, is_scalar};
  case 0x2e:
  case 0x2f:
    return (struct shape){MPIDBG_OPERATOR_COMPARE, "rm", width, true};
  case 0x2c:
  case 0x2d:
    return (struct shape){MPIDBG_OPERATOR_TRUNCATE, "m", width, true};
  case 0x5b:
    return (struct shape){MPIDBG_OPERATOR_TRUNCATE, "m", sizeof(float), false};
  case 0xe6:
    return (struct shape){MPIDBG_OPERATOR_TRUNCATE, "m", sizeof(double), false};
  case 0x7c: /* these add and subtract across lanes */
  case 0x7d:
  case 0xd0:
    return (struct shape){MPIDBG_OPERATOR_OTHER, "sm", is_scalar ? sizeof(float) : width, false};
  default:
    return (struct shape){.order = ""};
  }
}

static struct shape shape_of(const struct x86_head *head) {
  static const char *const fused_orders[] = {"rms", "srm", "smr"}; /* 132, 213 and 231 */
  unsigned opcode = head->opcode, row = opcode >> 4, column = opcode & 15;
  unsigned width = head->rex & X86_W ? sizeof(double) : sizeof(float);
  if (head->map == 1)
    return basic_shape(head);
  if (head->map == 2 && row >= 9 && row <= 11 && column >= 6)
    return (struct shape){MPIDBG_OPERATOR_FUSED, fused_orders[row - 9], width, (column & 9) == 9};
  if (head->map == 2 && head->encoding == X86_EVEX && (opcode & 0xfe) == 0x2c) /* scalef */
    return (struct shape){MPIDBG_OPERATOR_OTHER, "sm", width, opcode & 1};
  width = opcode & 1 ? sizeof(double) : sizeof(float);
  if (head->map == 3 && (opcode & 0xfc) == 8)
    return (struct shape){MPIDBG_OPERATOR_ROUND, "m", width, opcode & 2};
  return (struct shape){.order = ""};
}

static bool is_just_cleared(uintptr_t pc, unsigned number) {
  for (unsigned length = 3; length <= LONGEST_CLEARING; length++) {
    struct instruction before;
    if (fetch(&before, pc - length) && before.head.map == 1 && before.head.length + 1 == length &&
        (before.head.opcode == 0xef || before.head.opcode == 0x57) && !has_memory(&before) &&
        register_in(&before, 'r') == number &&
        register_in(&before, 's') == register_in(&before, 'm'))
      return true;
  }
  return false;
}

static void load(struct operation *operation, unsigned position, unsigned lanes, bool is_repeated) {
  uint8_t *bytes = operation->operands[position];
  uintptr_t address = operation->addresses[position];
  size_t width = operation->width;
  if (!is_repeated && memory_fetch(bytes, address, lanes * width))
    return;
  for (unsigned lane = 0; lane < lanes; lane++) /* one that is masked off may not be there */
    if (!memory_fetch(bytes + lane * width, is_repeated ? address : address + lane * width, width))
      operation->lanes &= ~(1U << lane);
}

void operation_decode(struct operation *operation, const ucontext_t *context) {
  struct instruction instruction;
  const struct x86_head *head = &instruction.head;
  *operation = (struct operation){0};
  struct shape shape =
      fetch(&instruction, context_pc(context)) ? shape_of(head) : (struct shape){0};
  if (!shape.width)
    return;
  operation->kind = shape.kind;
  operation->width = operation->result_width = shape.width;
  if (shape.kind == MPIDBG_OPERATOR_CONVERT)
    operation->result_width = sizeof(float) + sizeof(double) - shape.width;
  if (shape.kind == MPIDBG_OPERATOR_COMPARE || shape.kind == MPIDBG_OPERATOR_TRUNCATE)
    operation->result_width = 0;
  unsigned bytes = MIN(head->bytes, VECTOR_BYTES);
  unsigned lanes = shape.is_scalar ? 1 : bytes / MAX(shape.width, operation->result_width);
  operation->lanes = ((1U << lanes) - 1) & context_lanes(context, head->mask);
  operation->result = register_in(&instruction, 'r');
  for (const char *field = shape.order; *field; field++) {
    unsigned position = operation->operand_count++;
    if (*field != 'm' || !has_memory(&instruction)) {
      context_vector(context, register_in(&instruction, *field), operation->operands[position]);
      continue;
    }
    operation->addresses[position] =
        address_of(&instruction, context, (head->broadcast ? 1 : lanes) * shape.width);
    load(operation, position, lanes, head->broadcast);
  }
  operation->has_literal_zero = shape.kind == MPIDBG_OPERATOR_DIVIDE && !has_memory(&instruction) &&
                                is_just_cleared(instruction.pc, register_in(&instruction, 'm'));
}

/* 0 unless it moves a register to memory. */
static unsigned stored_bytes(const struct x86_head *head) {
  unsigned word = head->rex & X86_W ? sizeof(double) : sizeof(float);
  if (head->map != 1)
    return !head->map && head->opcode == 0x89 ? word : 0;
  switch (head->opcode) {
  case 0x11:
    if (head->prefix >= 2)
      return head->prefix == 2 ? sizeof(float) : sizeof(double);
    return head->bytes;
  case 0x29:
  case 0x2b:
  case 0x7f:
    return head->bytes;
  case 0x13:
  case 0x17:
  case 0xd6:
    return sizeof(double);
  case 0x7e:
    return head->prefix == 1 ? word : 0;
  default:
    return 0;
  }
}

bool operation_can_step(const ucontext_t *context, struct range *stored) {
  struct instruction instruction;
  const uint8_t *code = instruction.code;
  /* A system call may block our signal or start a thread, and pushf would show the flag. */
  if (!fetch(&instruction, context_pc(context)) || (code[0] == 0x0f && code[1] == 0x05) ||
      code[0] == 0x9c || (code[0] & 0xfe) == 0xcc)
    return false;
  unsigned bytes = MIN(stored_bytes(&instruction.head), VECTOR_BYTES);
  *stored = (struct range){0};
  if (bytes && has_memory(&instruction)) {
    stored->low = (int64_t)address_of(&instruction, context, bytes);
    stored->high = stored->low + bytes;
  }
  return true;
}

#endif
