#include "signals/frame.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { ALIGNMENT = 64, SMALLEST_PAGE = 4096, FOR_THE_CONTINUATION = 4096 };

#if defined(__x86_64__)

static uintptr_t start_of(const struct signal_frame *frame) {
  return (uintptr_t)frame->context - sizeof(void *); /* the handler's return address */
}

static void follow_move(ucontext_t *context, uintptr_t distance) {
  if (context->uc_mcontext.fpregs)
    context->uc_mcontext.fpregs = (void *)((uintptr_t)context->uc_mcontext.fpregs + distance);
}

static _Noreturn void enter(struct signal_frame *frame, signal_continuation *continuation,
                            void *argument) {
  __asm__ volatile("mov %0, %%rsp; jmp *%1"
                   :
                   : "r"(start_of(frame)), "r"(continuation), "D"(frame), "S"(argument)
                   : "memory");
  __builtin_unreachable();
}

#else

static uintptr_t start_of(const struct signal_frame *frame) { return (uintptr_t)frame->info; }

/* Long vectors lie outside the context, where one of its records points. */
static void follow_move(ucontext_t *context, uintptr_t distance) {
  enum { EXTRA = 0x45585401 };
  struct record {
    uint32_t magic, size;
    uint64_t data;
  } *record = (void *)context->uc_mcontext.__reserved;
  for (; record->size; record = (void *)((char *)record + record->size))
    if (record->magic == EXTRA)
      record->data += distance;
}

/* Unwinders know the return from a signal by these two instructions, in code without a table. */
__asm__(".pushsection .text; .balign 4; nop\n"
        "mpidbg_signal_return: mov x8, 139; svc 0; .popsection");

static _Noreturn void enter(struct signal_frame *frame, signal_continuation *continuation,
                            void *argument) {
  uintptr_t sp = start_of(frame);
  register void *first __asm__("x0") = frame;
  register void *second __asm__("x1") = argument;
  register signal_continuation *target __asm__("x16") = continuation;
  __asm__ volatile("mov sp, %0; mov x29, 0; adrp x30, mpidbg_signal_return;"
                   "add x30, x30, :lo12:mpidbg_signal_return; br x16"
                   :
                   : "r"(sp), "r"(first), "r"(second), "r"(target)
                   : "memory");
  __builtin_unreachable();
}

#endif

/* The kernel writes there, which also makes the first thread's stack grow. */
static bool is_writable(uintptr_t address) {
  return address >= SMALLEST_PAGE &&
         syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, address, sizeof(uint64_t)) == 0;
}

bool signal_frame_fits(const struct signal_frame *frame, uintptr_t top) {
  size_t needed = frame->end - start_of(frame) + FOR_THE_CONTINUATION;
  for (size_t depth = sizeof(uint64_t); depth < needed; depth += SMALLEST_PAGE)
    if (!is_writable(top - depth))
      return false;
  return is_writable(top - needed);
}

/* Not memcpy(), in which AddressSanitizer may object to what was on that stack before. */
static void copy_words(uintptr_t to, uintptr_t from, size_t bytes) {
  typedef volatile uint64_t __attribute__((may_alias)) word;
  for (size_t at = 0; at < bytes; at += sizeof(word))
    *(word *)(to + at) = *(const word *)(from + at);
}

void signal_frame_move(const struct signal_frame *frame, uintptr_t top,
                       signal_continuation *continuation, const void *argument, size_t bytes) {
  uintptr_t moved_argument = (top - bytes) & -(uintptr_t)ALIGNMENT;
  struct signal_frame *moved = (struct signal_frame *)moved_argument - 1;
  uintptr_t start = start_of(frame);
  uintptr_t end = (frame->end + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
  uintptr_t distance = ((uintptr_t)moved - end) & -(uintptr_t)ALIGNMENT;
  copy_words(moved_argument, (uintptr_t)argument, bytes);
  copy_words(start + distance, start, end - start);
  *moved = (struct signal_frame){(void *)((uintptr_t)frame->info + distance),
                                 (void *)((uintptr_t)frame->context + distance), end + distance};
  follow_move(moved->context, distance);
  enter(moved, continuation, (void *)moved_argument);
}
