/* Calls MPI from stacks that are unusual but intact, and then crashes for another reason. */
#include "scenarios.h"
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 18 };

/* Both call `function`; the second on another stack, whose first return address is `filler`. Neither has an unwind table. */
void without_table(void (*function)(void));
void on_stack(void (*function)(void), void *top, uintptr_t filler);
extern const char without_table_end[];
#if defined(__x86_64__)
__asm__(".text; nop; without_table: push %rax; call *%rdi; pop %rax; ret; without_table_end:\n"
        "on_stack: mov %rsi, %rsp; push %rdx; jmp *%rdi");
#else
__asm__(".text; nop; without_table: str x30, [sp, -16]!; blr x0; ldr x30, [sp], 16; ret; without_table_end:\n"
        "on_stack: mov sp, x1; mov x30, x2; br x0");
#endif

static int *volatile nowhere;

static void meet(void) { MPI_Barrier(WORLD); }

static void meet_and_crash(void) {
  meet();
  *nowhere = 1; // BUG
}

static void on_signal(int number) { meet(); }

static void generated(void) {
  size_t bytes = without_table_end - (const char *)without_table;
  char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, (const void *)without_table, bytes);
  __builtin___clear_cache(code, code + bytes);
  ((__typeof__(&without_table))code)(meet);
  munmap(code, 4096);
}

static void in_context(char *stack, void (*function)(void)) {
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
  callee.uc_link = &caller;
  makecontext(&callee, function, 0);
  swapcontext(&caller, &callee);
}

static void one_of_each(void) {
  char local[STACK_BYTES];
  without_table(meet);
  generated();
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  in_context(malloc(STACK_BYTES), meet);
  in_context(local, meet_and_crash);
}

static void dropped_code(void) {
  generated();
  meet_and_crash();
}

static void beneath_no_table(void) { without_table(meet_and_crash); }

static void own_coroutine(void) { on_stack(meet_and_crash, (char *)malloc(STACK_BYTES) + STACK_BYTES, 0); }

static void marked_coroutine(void) { on_stack(meet_and_crash, (char *)malloc(STACK_BYTES) + STACK_BYTES, 0xdeaddeaddeaddead); }

SCENARIO_MAIN(SCENARIO(one_of_each), SCENARIO(dropped_code), SCENARIO(beneath_no_table), SCENARIO(own_coroutine),
              SCENARIO(marked_coroutine))
