#include "instruction.h"

#include "module.h"

#include <dlfcn.h>
#include <ucontext.h>

#if defined(__x86_64__)

#define REGISTER(name) (((ucontext_t *)context)->uc_mcontext.gregs[REG_##name])

enum { TRAP_FLAG = 0x100, WRITE_FAULT = 2, SMALLEST_PAGE = 4096, LOOK_AHEAD = 24 };

static struct range libc_code;

void instructions_init(void) {
  libc_code = module_segment(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
}

uintptr_t instruction_pc(const void *context) { return REGISTER(RIP); }

uintptr_t instruction_sp(const void *context) { return REGISTER(RSP); }

enum access instruction_access(const void *context) {
  return REGISTER(ERR) & WRITE_FAULT ? ACCESS_WRITE : ACCESS_READ;
}

/* The address of a fault is then not always that of a lane in use. */
static bool is_masked(const uint8_t *code) {
  bool evex_with_mask = code[0] == 0x62 && code[3] & 7;
  bool vex_masked_move = code[0] == 0xc4 && (code[1] & 0x1f) == 2 &&
                         ((code[3] & 0xfc) == 0x2c || (code[3] & 0xfd) == 0x8c);
  return evex_with_mask || vex_masked_move;
}

/* For `if (done) sum += value;` a compiler may load the value first, and then pick with cmov. */
static bool feeds_a_choice(const uint8_t *code) {
  size_t length = MIN(LOOK_AHEAD, SMALLEST_PAGE - (uintptr_t)code % SMALLEST_PAGE);
  for (size_t i = 0; i + 1 < length; i++)
    if (code[i] == 0x0f && (code[i + 1] & 0xf0) == 0x40)
      return true;
  return false;
}

/* strlen() and its kin read whole vectors around a string. The string itself is at rdi or rsi,
 * except near the end of a page, where they round those down. */
static bool may_read_past_a_string(const void *context, int64_t address) {
  bool in_libc = REGISTER(RIP) >= libc_code.low && REGISTER(RIP) < libc_code.high;
  bool at_argument = REGISTER(RDI) == address || REGISTER(RSI) == address;
  return in_libc && (!at_argument || address % SMALLEST_PAGE >= SMALLEST_PAGE - 256);
}

bool instruction_may_be_idle(const void *context, int64_t address, bool on_edge) {
  const uint8_t *code = (const uint8_t *)REGISTER(RIP);
  if (!on_edge)
    return false;
  if (instruction_access(context) == ACCESS_WRITE)
    return is_masked(code);
  bool from_its_start = REGISTER(RSI) == address; /* as memcpy() copies a few bytes */
  return (is_masked(code) && !from_its_start) || feeds_a_choice(code) ||
         may_read_past_a_string(context, address);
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

bool instruction_may_be_idle(const void *context, int64_t address, bool on_edge) {
  (void)context, (void)address;
  return on_edge;
}

void instruction_set_stepping(void *context, bool stepping) { (void)context, (void)stepping; }

void instruction_restart_call(void *context, int number, int64_t arguments[6]) {
  (void)context, (void)number;
  memset(arguments, 0, 6 * sizeof *arguments);
}

#endif
