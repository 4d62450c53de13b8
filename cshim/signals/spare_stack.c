#include "signals/spare_stack.h"

#include "signals/alternate_stack.h"
#include "signals/sigset.h"
#include "stack/unwind.h"

enum { ROOM = 16 << 10 };

/* Its table leads unwinders back to the caller's stack. */
__attribute__((visibility("hidden"))) void call_on_stack(void *argument, void (*function)(void *),
                                                         uintptr_t top);
__asm__(".pushsection .text; .balign 16; .globl call_on_stack; .hidden call_on_stack\n"
        ".type call_on_stack, %function; call_on_stack: .cfi_startproc\n"
#if defined(__x86_64__)
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp; call *%rsi\n"
        "leave; .cfi_def_cfa %rsp, 8\n"
#else
        "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16; .cfi_offset 30, "
        "-8\n"
        "mov x29, sp; .cfi_def_cfa_register 29\n"
        "mov sp, x2; blr x1\n"
        "mov sp, x29; ldp x29, x30, [sp], 16; .cfi_def_cfa 31, 0; .cfi_restore 29; .cfi_restore "
        "30\n"
#endif
        "ret; .cfi_endproc; .size call_on_stack, . - call_on_stack; .popsection");

void call_with_room(void (*function)(void *), void *argument) {
  uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
  bool has_room = sp < stack_top() && stack_top() - sp + ROOM < self.stack_bytes;
  uintptr_t top = has_room ? 0 : altstack_idle_top(sp);
  if (!top) {
    function(argument);
    return;
  }
  /* The kernel would take a signal stack that we have just left for free. */
  uint64_t mask = sigmask_change(SIG_BLOCK, ~CRASH_SIGNALS);
  call_on_stack(argument, function, top);
  sigmask_set(mask);
}
