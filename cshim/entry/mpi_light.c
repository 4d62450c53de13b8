/* The entry points of the light calls (see mpi/invocation.h), and of the Fortran bindings.
 *
 * There are about a thousand, so each is a few instructions of assembly, which take no time to
 * build. They lead to one function. That mostly has them jump on to MPI, so that the call's stack
 * is what it would be without the shim. */
#include "entry/fortran_calls.h"
#include "entry/light_calls.h"

#define TEXT(tokens) #tokens
#define TEXT_OF(macro) TEXT(macro)
#define ENTRY(name, code)                                                                          \
  ".pushsection .text; .balign 16; .globl " #name "; .type " #name ", %function; " #name           \
  ": .cfi_startproc; " LANDING code "; .cfi_endproc; .size " #name ", . - " #name "; .popsection"
#define NUMBER(id, spelling) "(4 * " #id " + " #spelling ")"
#define BINDING(id, spelling)                                                                      \
  "fortran_bindings + (2 * " #id " + " #spelling " - 2) * " TEXT_OF(FORTRAN_BINDING_BYTES)
#define C_ENTRY(name, id, spelling) ENTRY(name, TO_DISPATCH(id, spelling))
#define FORTRAN_ENTRY(name, id, spelling)                                                          \
  ENTRY(name, IF_PASSED(id, spelling) "1: " TO_DISPATCH(id, spelling))

#if defined(__x86_64__)
#ifdef __CET__
#define LANDING "endbr64; "
#else
#define LANDING ""
#endif
#define TO_DISPATCH(id, spelling) "mov $" NUMBER(id, spelling) ", %r11d; jmp light_trampoline"
#define IF_PASSED(id, spelling)                                                                    \
  "mov (%rsp), %r11; mov %r11d, %eax; and $0x1f8, %eax; lea " BINDING(                             \
      id, spelling) "(%rip), "                                                                     \
                    "%r10; cmp (%r10, %rax), %r11; jne 1f; jmp *0x200(%r10); "
#define TRAMPOLINE                                                                                 \
  "sub $56, %rsp; .cfi_def_cfa_offset 64; mov %rdi, (%rsp); mov %rsi, 8(%rsp)\n"                   \
  "mov %rdx, 16(%rsp); mov %rcx, 24(%rsp); mov %r8, 32(%rsp); mov %r9, 40(%rsp)\n"                 \
  "mov %rsp, %rdi; mov %r11d, %esi; call light_dispatch\n"                                         \
  "mov (%rsp), %rdi; mov 8(%rsp), %rsi; mov 16(%rsp), %rdx; mov 24(%rsp), %rcx\n"                  \
  "mov 32(%rsp), %r8; mov 40(%rsp), %r9; add $56, %rsp; .cfi_def_cfa_offset 8; jmp *%rax\n"
#else
#define LANDING "hint 34; "
#define TO_DISPATCH(id, spelling) "mov w9, " NUMBER(id, spelling) "; b light_trampoline"
#define IF_PASSED(id, spelling)                                                                    \
  "adrp x10, " BINDING(id, spelling) "; add x10, x10, :lo12:" BINDING(                             \
      id, spelling) "; "                                                                           \
                    "and x11, x30, 0x1f8; ldr x11, [x10, x11]; cmp x11, x30; b.ne 1f; ldr x16, "   \
                    "[x10, 0x200]; "                                                               \
                    "br x16; "
#define TRAMPOLINE                                                                                 \
  "stp x0, x1, [sp, -80]!; .cfi_def_cfa_offset 80; stp x2, x3, [sp, 16]; stp x4, x5, [sp, 32]\n"   \
  "stp x6, x7, [sp, 48]; stp x29, x30, [sp, 64]; .cfi_offset 29, -16; .cfi_offset 30, -8\n"        \
  "mov x0, sp; mov w1, w9; bl light_dispatch; mov x16, x0\n"                                       \
  "ldp x29, x30, [sp, 64]; .cfi_restore 29; .cfi_restore 30; ldp x6, x7, [sp, 48]\n"               \
  "ldp x4, x5, [sp, 32]; ldp x2, x3, [sp, 16]; ldp x0, x1, [sp], 80; .cfi_def_cfa_offset 0\n"      \
  "br x16\n"
#endif

__asm__(".pushsection .text; .balign 16; .type light_trampoline, %function\n"
        "light_trampoline: .cfi_startproc\n" TRAMPOLINE
        ".cfi_endproc; .size light_trampoline, . - light_trampoline; .popsection");

#include "light_entries.h"
