#include "signals/instruction.h"

#include "base/memory.h"
#include "stack/module.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <ucontext.h>

#if defined(__x86_64__)

#define REGISTER(name) (((ucontext_t *)context)->uc_mcontext.gregs[REG_##name])

enum { TRAP_FLAG = 0x100, WRITE_FAULT = 2, SMALLEST_PAGE = 4096, LOOK_AHEAD = 24 };

static struct range libc_code;

void instructions_init(void) {
  libc_code = module_segment(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
}

static bool is_in_libc(const void *context) {
  return REGISTER(RIP) >= libc_code.low && REGISTER(RIP) < libc_code.high;
}

uintptr_t instruction_pc(const void *context) { return REGISTER(RIP); }

uintptr_t instruction_sp(const void *context) { return REGISTER(RSP); }

enum access instruction_access(const void *context) {
  return REGISTER(ERR) & WRITE_FAULT ? ACCESS_WRITE : ACCESS_READ;
}

/* The fields of an SSE, VEX or EVEX instruction that tell how much memory it touches. */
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

unsigned instruction_vector_bytes(const void *context) {
  struct vector_instruction vector = decode((const uint8_t *)REGISTER(RIP));
  return is_scalar(vector) || vector.broadcast ? 0 : vector.bytes;
}

/* For `if (done) sum += value;` a compiler may load the value first, and then pick with cmov. */
static bool feeds_a_choice(const uint8_t *code) {
  size_t length = MIN(LOOK_AHEAD, SMALLEST_PAGE - (uintptr_t)code % SMALLEST_PAGE);
  for (size_t i = 0; i + 1 < length; i++)
    if (code[i] == 0x0f && (code[i + 1] & 0xf0) == 0x40)
      return true;
  return false;
}

enum { MASKS = 1, COMPARES = 2, CHOOSES = MASKS | COMPARES };

/* An `and` alone is how fabs() is done. The bytes may be no instruction at all. */
static unsigned part_in_a_choice(const uint8_t *code) {
  struct vector_instruction vector = decode(code);
  unsigned opcode = vector.opcode;
  if (!vector.map || (code[0] == 0x62 && (code[1] & 0xc || !(code[2] & 4))))
    return 0;
  if (vector.masked)
    return CHOOSES;
  if (vector.map == 3)
    return opcode >= 0x4a && opcode <= 0x4c ? CHOOSES : 0; /* blends */
  if (vector.map == 2 && (opcode == 0x10 || (opcode & 0xfe) == 0x14))
    return CHOOSES;
  if (vector.map == 2)
    return opcode == 0x29 || opcode == 0x37 ? COMPARES : 0;
  if (opcode == 0x55 || opcode == 0xdf) /* and-not */
    return CHOOSES;
  if (opcode == 0x54 || opcode == 0xdb)
    return MASKS;
  return opcode == 0xc2 || ((opcode & 0xec) == 0x64 && (opcode & 3) != 3) ? COMPARES : 0;
}

bool instruction_loads_for_a_choice(const void *context) {
  enum { REACH = 64, LONGEST_HEAD = 8 };
  uint8_t code[2 * REACH + LONGEST_HEAD] = {0};
  uintptr_t pc = REGISTER(RIP);
  if (instruction_access(context) != ACCESS_READ || !instruction_vector_bytes(context) ||
      is_in_libc(context))
    return false;
  if (!memory_fetch(code, pc - REACH, sizeof code))
    memcpy(code + REACH, (const void *)pc, MIN(REACH, SMALLEST_PAGE - pc % SMALLEST_PAGE));
  unsigned parts = 0;
  for (size_t i = 0; i < sizeof code - LONGEST_HEAD; i++)
    parts |= part_in_a_choice(code + i) & (i < REACH ? COMPARES : CHOOSES);
  return parts == CHOOSES;
}

/* strlen() and its kin read whole vectors around a string. The string itself is at rdi or rsi,
 * except near the end of a page, where they round those down. */
static bool may_read_past_a_string(const void *context, int64_t address) {
  bool at_argument = REGISTER(RDI) == address || REGISTER(RSI) == address;
  return !at_argument || address % SMALLEST_PAGE >= SMALLEST_PAGE - 256;
}

/* One load that moves along an array is the program's own. */
static bool is_speculative(const void *context, int64_t address) {
  static int64_t last_pc, last_address;
  bool has_moved_on =
      last_pc == REGISTER(RIP) && address != last_address && llabs(address - last_address) <= 64;
  const uint8_t *code = (const uint8_t *)REGISTER(RIP);
  if (!code || !feeds_a_choice(code) || has_moved_on)
    return false;
  last_pc = REGISTER(RIP);
  last_address = address;
  return true;
}

int64_t instruction_address(const void *context, int64_t fault) {
  bool in_libc = is_in_libc(context);
  int64_t start = instruction_access(context) == ACCESS_WRITE ? REGISTER(RDI) : REGISTER(RSI);
  bool is_near =
      start <= fault && fault - start < 64 && start / SMALLEST_PAGE == fault / SMALLEST_PAGE;
  return in_libc && is_near && decode((const uint8_t *)REGISTER(RIP)).masked ? start : fault;
}

bool instruction_may_be_idle(const void *context, int64_t address) {
  bool is_write = instruction_access(context) == ACCESS_WRITE;
  bool in_libc = is_in_libc(context);
  /* The address of a masked access need not be that of a lane in use, but memset() and memcpy()
   * mask only the end. */
  bool from_its_start = in_libc && (is_write ? REGISTER(RDI) : REGISTER(RSI)) == address;
  if (decode((const uint8_t *)REGISTER(RIP)).masked && !from_its_start)
    return true;
  return !is_write && (is_speculative(context, address) ||
                       (in_libc && may_read_past_a_string(context, address)));
}

void instruction_set_stepping(void *context, bool stepping) {
  REGISTER(EFL) = (REGISTER(EFL) & ~TRAP_FLAG) | (stepping ? TRAP_FLAG : 0);
}

void instruction_restart_call(void *context, int number, int64_t arguments[6]) {
  enum { INSTRUCTION_BYTES = 2 };
  const int64_t given[] = {REGISTER(RDI), REGISTER(RSI), REGISTER(RDX),
                           REGISTER(R10), REGISTER(R8),  REGISTER(R9)};
  memcpy(arguments, given, sizeof given);
  REGISTER(RIP) -= INSTRUCTION_BYTES;
  REGISTER(RAX) = number;
}

#else

void instructions_init(void) {}

uintptr_t instruction_pc(const void *context) {
  return ((const ucontext_t *)context)->uc_mcontext.pc;
}

uintptr_t instruction_sp(const void *context) {
  return ((const ucontext_t *)context)->uc_mcontext.sp;
}

enum access instruction_access(const void *context) {
  (void)context;
  return ACCESS_UNKNOWN;
}

int64_t instruction_address(const void *context, int64_t fault) {
  (void)context;
  return fault;
}

unsigned instruction_vector_bytes(const void *context) {
  (void)context;
  return 0;
}

bool instruction_may_be_idle(const void *context, int64_t address) {
  (void)context, (void)address;
  return false;
}

bool instruction_loads_for_a_choice(const void *context) {
  (void)context;
  return false;
}

void instruction_set_stepping(void *context, bool stepping) { (void)context, (void)stepping; }

void instruction_restart_call(void *context, int number, int64_t arguments[6]) {
  (void)context, (void)number;
  memset(arguments, 0, 6 * sizeof *arguments);
}

#endif
