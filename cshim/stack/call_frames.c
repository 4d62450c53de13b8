#include "stack/call_frames.h"

#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096 };

#if defined(__x86_64__)
static const uint8_t signal_return[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
enum { BEFORE_CONTEXT = 0 };
#else
static const uint8_t signal_return[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
enum { BEFORE_CONTEXT = sizeof(siginfo_t) };
#endif

/* For a sandbox that refuses memory_fetch(). The kernel reads the mask before it rejects the call.
 */
static bool is_readable(uintptr_t address) {
  return address >= SMALLEST_PAGE &&
         syscall(SYS_rt_sigprocmask, -1, address & -sizeof(uint64_t), NULL, sizeof(uint64_t)) &&
         errno == EINVAL;
}

static bool fetch(void *copy, uintptr_t address, size_t bytes) {
  int saved_errno = errno;
  errno = EFAULT; /* for a copy that is cut short */
  bool is_there = memory_fetch(copy, address, bytes);
  if (!is_there && errno != EFAULT && is_readable(address) && is_readable(address + bytes - 1)) {
    memcpy(copy, (const void *)address, bytes);
    is_there = true;
  }
  errno = saved_errno;
  return is_there;
}

static void trust_page(struct cursor *cursor, uintptr_t address) {
  cursor->low = address & -(uintptr_t)SMALLEST_PAGE;
  cursor->high = cursor->low + SMALLEST_PAGE;
}

/* Asks the kernel once for each page, but for the used part of the thread's own stack. */
static bool read_word(struct cursor *cursor, uintptr_t address, uintptr_t *word) {
  if (address >= cursor->low && address <= cursor->high - sizeof *word) {
    memcpy(word, (const void *)address, sizeof *word);
    return true;
  }
  if (!fetch(word, address, sizeof *word))
    return false;
  trust_page(cursor, address);
  return true;
}

void cursor_finish_here(struct cursor *cursor) {
  uintptr_t sp = cursor->registers[DWARF_SP];
  cursor->pc++; /* as if it were a return address */
  trust_page(cursor, sp);
  if ((int64_t)sp >= self.stack_low && (int64_t)sp < self.stack_high)
    cursor->high = self.stack_high;
}

static bool enter_context(struct cursor *cursor, uintptr_t context) {
  uintptr_t saved = context + offsetof(ucontext_t, uc_mcontext);
#if defined(__x86_64__)
  static const uint8_t places[DWARF_REGISTERS] = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
#define PLACE(number) places[number]
  enum { PLACE_OF_PC = REG_RIP };
#else
  saved += offsetof(mcontext_t, regs); /* sp and pc follow */
#define PLACE(number) (number)
  enum { PLACE_OF_PC = DWARF_REGISTERS };
#endif
  for (unsigned i = 0; i < DWARF_REGISTERS; i++)
    if (!read_word(cursor, saved + PLACE(i) * sizeof(uintptr_t), &cursor->registers[i]))
      return false;
  cursor->slot = NULL;
  cursor->context = (const void *)context;
  return read_word(cursor, saved + PLACE_OF_PC * sizeof(uintptr_t), &cursor->pc);
}

void cursor_start_at(struct cursor *cursor, const void *context) {
  *cursor = (struct cursor){0};
  trust_page(cursor, (uintptr_t)context);
  enter_context(cursor, (uintptr_t)context);
}

bool cursor_leave_entry(struct cursor *cursor) {
  cursor->context = NULL;
#if defined(__x86_64__)
  cursor->slot = (const uintptr_t *)cursor->registers[DWARF_SP];
  cursor->registers[DWARF_SP] += sizeof(uintptr_t);
  return read_word(cursor, (uintptr_t)cursor->slot, &cursor->pc);
#else
  cursor->pc = cursor->registers[DWARF_RETURN];
  return true;
#endif
}

/* The code that returns from a handler is known by its bytes, as it may have no table. */
static enum stride step_without_rules(struct cursor *cursor) {
  uint8_t code[sizeof signal_return];
  if (!fetch(code, cursor->pc, sizeof code))
    return fetch(code, cursor->pc, 1) ? STRIDE_NO_TABLE : STRIDE_NO_CODE;
  if (memcmp(code, signal_return, sizeof code) != 0)
    return STRIDE_NO_TABLE;
  uintptr_t context = cursor->registers[DWARF_SP] + BEFORE_CONTEXT;
  return enter_context(cursor, context) ? STRIDE_TAKEN : STRIDE_UNKNOWN;
}

static bool locate(struct cursor *cursor, struct place place, uintptr_t frame, uintptr_t *address) {
  *address = (place.base == BASE_FRAME ? frame : cursor->registers[place.base]) + place.offset;
  if (place.is_indirect && !read_word(cursor, *address, address))
    return false;
  *address += place.addend;
  return true;
}

/* Code that switches stacks may describe its way back, which can lead far downwards too. */
static bool leads_back(const struct cursor *cursor, uintptr_t frame) {
  enum { NEAR = 1 << 15 };
  uintptr_t sp = cursor->registers[DWARF_SP];
  /* A function that a signal interrupted may have no frame. */
  return frame == sp ? !cursor->context : sp - frame < NEAR;
}

static enum stride step_by(struct cursor *cursor, const struct frame_rules *rules) {
  /* The stack pointer is never read from the stack, so it cannot have been overwritten. */
  enum stride failure = rules->frame.base == DWARF_FP ? STRIDE_BAD_POINTER : STRIDE_UNKNOWN;
  uintptr_t frame = 0;
  if (!locate(cursor, rules->frame, 0, &frame) || leads_back(cursor, frame))
    return failure;
  uintptr_t values[DWARF_REGISTERS];
  uintptr_t slot = 0;
  for (uint32_t left = rules->changed; left; left &= left - 1) {
    int i = __builtin_ctz(left);
    if (!locate(cursor, rules->registers[i], frame, &values[i]))
      return failure;
    if (rules->registers[i].is_value)
      continue;
    slot = i == DWARF_RETURN ? values[i] : slot;
    if (!read_word(cursor, values[i], &values[i]))
      return failure;
  }
  cursor->registers[DWARF_SP] = frame;
  for (uint32_t left = rules->changed; left; left &= left - 1)
    cursor->registers[__builtin_ctz(left)] = values[__builtin_ctz(left)];
  cursor->slot = (const uintptr_t *)slot;
  cursor->context = NULL;
  cursor->pc = cursor->registers[DWARF_RETURN];
  if (rules->is_signed)
    cursor->pc &= ((uintptr_t)1 << MPIDBG_OFFSET_BITS) - 1;
  return STRIDE_TAKEN;
}

enum stride cursor_step(struct cursor *cursor) {
  struct frame_rules rules;
  switch (frame_rules_at(cursor->pc - !cursor->context, &rules)) {
  case RULES_FOUND:
    return step_by(cursor, &rules);
  case RULES_OUTERMOST:
    return STRIDE_OUTERMOST;
  case RULES_NONE:
    return step_without_rules(cursor);
  default:
    return STRIDE_UNKNOWN;
  }
}
