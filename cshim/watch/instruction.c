#include "watch/instruction.h"

#include "base/memory.h"
#include "base/next_symbol.h"
#include "stack/module.h"
#include "watch/x86_decoder.h"

#include <errno.h>
#include <stdlib.h>

#if defined(__x86_64__)

#define REGISTER(name) (context->uc_mcontext.gregs[REG_##name])

enum { TRAP_FLAG = 0x100, WRITE_FAULT = 2, SMALLEST_PAGE = 4096, LOOK_AHEAD = 24 };

static struct range libc_code;

void instructions_init(void) { libc_code = module_segment(next_symbol("gnu_get_libc_version")); }

static bool is_in_libc(const ucontext_t *context) {
  return REGISTER(RIP) >= libc_code.low && REGISTER(RIP) < libc_code.high;
}

enum access instruction_access(const ucontext_t *context) {
  return REGISTER(ERR) & WRITE_FAULT ? ACCESS_WRITE : ACCESS_READ;
}

unsigned instruction_vector_bytes(const ucontext_t *context) {
  return x86_vector_bytes((const uint8_t *)REGISTER(RIP));
}

unsigned instruction_stored_bytes(const ucontext_t *context) {
  return x86_stored_bytes((const uint8_t *)REGISTER(RIP));
}

uintptr_t instruction_libc_caller(const ucontext_t *context) {
  uintptr_t word = 0;
  int saved_errno = errno;
  if (is_in_libc(context))
    memory_fetch(&word, REGISTER(RSP), sizeof word);
  errno = saved_errno;
  return word;
}

bool instruction_is_masked(const ucontext_t *context) {
  return x86_is_masked((const uint8_t *)REGISTER(RIP));
}

/* For `if (done) sum += value;` a compiler may load the value first, and then pick with cmov. */
static bool feeds_a_choice(const uint8_t *code) {
  size_t length = MIN(LOOK_AHEAD, SMALLEST_PAGE - (uintptr_t)code % SMALLEST_PAGE);
  for (size_t i = 0; i + 1 < length; i++)
    if (code[i] == 0x0f && (code[i + 1] & 0xf0) == 0x40)
      return true;
  return false;
}

bool instruction_loads_for_a_choice(const ucontext_t *context) {
  enum { REACH = 64 };
  uint8_t code[2 * REACH + X86_LONGEST_HEAD] = {0};
  uintptr_t pc = REGISTER(RIP);
  if (instruction_access(context) != ACCESS_READ || !instruction_vector_bytes(context) ||
      is_in_libc(context))
    return false;
  if (!memory_fetch(code, pc - REACH, sizeof code))
    memcpy(code + REACH, (const void *)pc, MIN(REACH, SMALLEST_PAGE - pc % SMALLEST_PAGE));
  unsigned parts = 0;
  for (size_t i = 0; i < sizeof code - X86_LONGEST_HEAD; i++)
    parts |= x86_part_in_choice(code + i) & (i < REACH ? X86_COMPARES : X86_CHOOSES);
  return parts == X86_CHOOSES;
}

/* strlen() and its kin read whole vectors around a string. The string itself is at rdi or rsi,
 * except near the end of a page, where they round those down. */
static bool may_read_past_a_string(const ucontext_t *context, int64_t address) {
  bool at_argument = REGISTER(RDI) == address || REGISTER(RSI) == address;
  return !at_argument || address % SMALLEST_PAGE >= SMALLEST_PAGE - 256;
}

/* One load that moves along an array is the program's own. */
static bool is_speculative(const ucontext_t *context, int64_t address) {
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

int64_t instruction_address(const ucontext_t *context, int64_t fault) {
  bool in_libc = is_in_libc(context);
  int64_t start = instruction_access(context) == ACCESS_WRITE ? REGISTER(RDI) : REGISTER(RSI);
  bool is_near =
      start <= fault && fault - start < 64 && start / SMALLEST_PAGE == fault / SMALLEST_PAGE;
  return in_libc && is_near && instruction_is_masked(context) ? start : fault;
}

bool instruction_may_be_idle(const ucontext_t *context, int64_t address) {
  bool is_write = instruction_access(context) == ACCESS_WRITE;
  bool in_libc = is_in_libc(context);
  /* The address of a masked access need not be that of a lane in use, but memset() and memcpy()
   * mask only the end. */
  bool from_its_start = in_libc && (is_write ? REGISTER(RDI) : REGISTER(RSI)) == address;
  if (instruction_is_masked(context) && !from_its_start)
    return true;
  return !is_write && (is_speculative(context, address) ||
                       (in_libc && may_read_past_a_string(context, address)));
}

void instruction_set_stepping(ucontext_t *context, bool stepping) {
  REGISTER(EFL) = (REGISTER(EFL) & ~TRAP_FLAG) | (stepping ? TRAP_FLAG : 0);
}

void instruction_restart_call(ucontext_t *context, int number, int64_t arguments[6]) {
  enum { INSTRUCTION_BYTES = 2 };
  const int64_t given[] = {REGISTER(RDI), REGISTER(RSI), REGISTER(RDX),
                           REGISTER(R10), REGISTER(R8),  REGISTER(R9)};
  memcpy(arguments, given, sizeof given);
  REGISTER(RIP) -= INSTRUCTION_BYTES;
  REGISTER(RAX) = number;
}

#else

void instructions_init(void) {}

enum access instruction_access(const ucontext_t *context) {
  (void)context;
  return ACCESS_UNKNOWN;
}

int64_t instruction_address(const ucontext_t *context, int64_t fault) {
  (void)context;
  return fault;
}

unsigned instruction_vector_bytes(const ucontext_t *context) {
  (void)context;
  return 0;
}

unsigned instruction_stored_bytes(const ucontext_t *context) {
  (void)context;
  return 0;
}

uintptr_t instruction_libc_caller(const ucontext_t *context) {
  (void)context;
  return 0;
}

bool instruction_may_be_idle(const ucontext_t *context, int64_t address) {
  (void)context, (void)address;
  return false;
}

bool instruction_is_masked(const ucontext_t *context) {
  (void)context;
  return false;
}

/* LDR and LDP of 128-bit registers, and LD1 to LD4. */
static bool loads_vector(uint32_t code) {
  return (code & 0xfec00000) == 0x3cc00000 || (code & 0xfe400000) == 0xac400000 ||
         (code & 0xbf400000) == 0x0c400000;
}

/* AND and BIC of vectors, or BSL, BIT and BIF. */
static bool chooses_lanes(uint32_t code) {
  bool is_select = code >> 29 & 1;
  unsigned form = code >> 22 & 3;
  return (code & 0x9f20fc00) == 0x0e201c00 && (is_select ? form > 0 : form < 2);
}

bool instruction_loads_for_a_choice(const ucontext_t *context) {
  enum { REACH = 24, PAGE = 4096 };
  uint32_t code[REACH] = {0};
  uintptr_t pc = context_pc(context);
  if (!memory_fetch(code, pc, sizeof code))
    memcpy(code, (const void *)pc, MIN(sizeof code, PAGE - pc % PAGE));
  for (size_t i = 1; i < REACH && loads_vector(code[0]); i++)
    if (chooses_lanes(code[i]))
      return true;
  return false;
}

void instruction_set_stepping(ucontext_t *context, bool stepping) { (void)context, (void)stepping; }

void instruction_restart_call(ucontext_t *context, int number, int64_t arguments[6]) {
  (void)context, (void)number;
  memset(arguments, 0, 6 * sizeof *arguments);
}

#endif
