/* The decoder, against instructions whose bytes are those of the GNU assembler. */
#include "property.h"

#include "watch/x86_decoder.h"
#include "watch/x86_polling.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
  const char *text;
  char code[X86_LONGEST_HEAD];
  unsigned vector_bytes;
  bool is_masked;
  unsigned part_in_choice;
} instructions[] = {
    {"movups (%rax), %xmm0", "\x0f\x10\x00", 16, false, 0},
    {"movupd %xmm9, 8(%r8)", "\x66\x45\x0f\x11\x48\x08", 16, false, 0},
    {"movdqu (%rsi), %xmm1", "\xf3\x0f\x6f\x0e", 16, false, 0},
    {"movdqa (%rsi), %xmm1", "\x66\x0f\x6f\x0e", 16, false, 0},
    {"lddqu (%rsi), %xmm1", "\xf2\x0f\xf0\x0e", 16, false, 0},
    {"addpd (%rax), %xmm0", "\x66\x0f\x58\x00", 16, false, 0},
    {"pcmpeqb (%rdi), %xmm0", "\x66\x0f\x74\x07", 16, false, X86_COMPARES},
    {"pshufb (%rax), %xmm0", "\x66\x0f\x38\x00\x00", 16, false, 0},
    {"vmovupd (%rax), %xmm0", "\xc5\xf9\x10\x00", 16, false, 0},
    {"vmovupd (%rax), %ymm0", "\xc5\xfd\x10\x00", 32, false, 0},
    {"vmovdqu (%r9), %ymm12", "\xc4\x41\x7e\x6f\x21", 32, false, 0},
    {"vfmadd231pd (%rax), %ymm1, %ymm0", "\xc4\xe2\xf5\xb8\x00", 32, false, 0},
    {"vmovupd (%rax), %ymm16", "\x62\xe1\xfd\x28\x10\x00", 32, false, 0},
    {"vmovupd (%rax), %zmm0", "\x62\xf1\xfd\x48\x10\x00", 64, false, 0},
    {"vmovdqu64 (%rax), %zmm0", "\x62\xf1\xfe\x48\x6f\x00", 64, false, 0},
    {"mov (%rax), %rbx", "\x48\x8b\x18", 0, false, 0},
    {"movzbl (%rax), %ebx", "\x0f\xb6\x18", 0, false, 0},
    {"cmovne (%rax), %rbx", "\x48\x0f\x45\x18", 0, false, 0},
    {"imul (%rax), %rbx", "\x48\x0f\xaf\x18", 0, false, 0},
    {"movss (%rax), %xmm0", "\xf3\x0f\x10\x00", 0, false, 0},
    {"movsd (%rax), %xmm0", "\xf2\x0f\x10\x00", 0, false, 0},
    {"addsd (%r8), %xmm0", "\xf2\x41\x0f\x58\x00", 0, false, 0},
    {"movd (%rax), %xmm0", "\x66\x0f\x6e\x00", 0, false, 0},
    {"movq (%rax), %xmm0", "\xf3\x0f\x7e\x00", 0, false, 0},
    {"movhpd (%rax), %xmm0", "\x66\x0f\x16\x00", 0, false, 0},
    {"ucomisd (%rax), %xmm0", "\x66\x0f\x2e\x00", 0, false, 0},
    {"vmulsd (%rax), %xmm1, %xmm0", "\xc5\xf3\x59\x00", 0, false, 0},
    {"vfmadd231sd (%rax), %xmm1, %xmm0", "\xc4\xe2\xf1\xb9\x00", 0, false, 0},
    {"vbroadcastsd (%rax), %ymm0", "\xc4\xe2\x7d\x19\x00", 0, false, 0},
    {"vpbroadcastd (%rax), %ymm0", "\xc4\xe2\x7d\x58\x00", 0, false, 0},
    {"vaddpd (%rax){1to8}, %zmm1, %zmm0", "\x62\xf1\xf5\x58\x58\x00", 0, false, 0},
    {"vmaskmovpd (%rax), %ymm1, %ymm0", "\xc4\xe2\x75\x2d\x00", 32, true, X86_CHOOSES},
    {"vpmaskmovd %ymm0, %ymm1, (%rax)", "\xc4\xe2\x75\x8e\x00", 32, true, X86_CHOOSES},
    {"vmovdqu8 (%rsi), %ymm16{%k1}", "\x62\xe1\x7f\x29\x6f\x06", 32, true, X86_CHOOSES},
    {"cmpltpd (%rax), %xmm0", "\x66\x0f\xc2\x00\x01", 16, false, X86_COMPARES},
    {"vpcmpgtd (%rax), %ymm1, %ymm0", "\xc5\xf5\x66\x00", 32, false, X86_COMPARES},
    {"vpcmpgtq (%rax), %ymm1, %ymm0", "\xc4\xe2\x75\x37\x00", 32, false, X86_COMPARES},
    {"andpd (%rax), %xmm0", "\x66\x0f\x54\x00", 16, false, X86_MASKS},
    {"vpand (%rax), %ymm1, %ymm0", "\xc5\xf5\xdb\x00", 32, false, X86_MASKS},
    {"andnpd (%rax), %xmm0", "\x66\x0f\x55\x00", 16, false, X86_CHOOSES},
    {"blendvpd (%rax), %xmm1", "\x66\x0f\x38\x15\x08", 16, false, X86_CHOOSES},
    {"vblendvpd %ymm2, (%rax), %ymm1, %ymm0", "\xc4\xe3\x75\x4b\x00\x20", 32, false, X86_CHOOSES},
};

PROPERTY(the_decoder_knows_widths_masks_and_choices) {
  for (size_t i = 0; i < COUNT_OF(instructions); i++) {
    const uint8_t *code = (const uint8_t *)instructions[i].code;
    puts(instructions[i].text); /* the last line names the one that fails */
    CHECK(x86_vector_bytes(code) == instructions[i].vector_bytes);
    CHECK(x86_is_masked(code) == instructions[i].is_masked);
    CHECK(x86_part_in_choice(code) == instructions[i].part_in_choice);
  }
}

PROPERTY(the_decoder_reads_only_the_head_of_any_bytes) {
  uint8_t *code = malloc(X86_LONGEST_HEAD);
  for (int trial = 0; trial < 50000; trial++) {
    /* It starts like a real one, or it would hardly get past the first byte. */
    memcpy(code, &(uint64_t){random_word()}, X86_LONGEST_HEAD);
    const char *real = instructions[random_between(0, COUNT_OF(instructions) - 1)].code;
    memcpy(code, real, random_between(0, 3));
    unsigned bytes = x86_vector_bytes(code);
    /* EVEX can say 128, though no processor runs that with an operand in memory. */
    CHECK(bytes == 0 || bytes == 16 || bytes == 32 || bytes == 64 || (bytes == 128 && *code == 0x62));
    CHECK(x86_part_in_choice(code) <= X86_CHOOSES);
  }
  free(code);
}

static const struct {
  const char *text;
  char code[X86_POLLING_REACH];
  bool is_tested;
} loads[] = {
    {"mov (%rax), %eax; cmp $1, %eax", "\x8b\x00\x83\xf8\x01", true},
    {"cmpl $0, 4(%rbx,%rcx,4)", "\x83\x7c\x8b\x04\x00", true},
    {"mov (%rax), %edx; mov -20(%rbp), %eax; cmp %eax, %edx", "\x8b\x10\x8b\x45\xec\x39\xc2", true},
    {"mov (%rax), %eax; mov %eax, -4(%rbp); mov -4(%rbp), %ecx; test %ecx, %ecx", "\x8b\x00\x89\x45\xfc\x8b\x4d\xfc\x85\xc9", true},
    {"movzbl 16(%rip), %r9d; test %r9b, %r9b", "\x44\x0f\xb6\x0d\x10\x00\x00\x00\x45\x84\xc9", true},
    {"mov (%rax), %eax; pop %rbp; ret", "\x8b\x00\x5d\xc3", true},
    {"movsd 8(%rax), %xmm0; ucomisd %xmm1, %xmm0", "\xf2\x0f\x10\x40\x08\x66\x0f\x2e\xc1", true},
    {"mov (%rax), %ebx; mov $1, %edi; call f; test %ebx, %ebx", "\x8b\x18\xbf\x01\x00\x00\x00\xe8\x00\x00\x00\x00\x85\xdb", true},
    {"mov (%rax), %eax; mov %eax, %esi; call f; test %eax, %eax", "\x8b\x00\x89\xc6\xe8\x00\x00\x00\x00\x85\xc0", false},
    {"add (%rax), %edx; add $4, %rax; cmp %rax, %rbx", "\x03\x10\x48\x83\xc0\x04\x48\x39\xc3", false},
    {"mov (%rax), %edx; cmp %rax, %rbx", "\x8b\x10\x48\x39\xc3", false},
    {"mov (%rax), %eax; mov -20(%rbp), %eax; cmp $1, %eax", "\x8b\x00\x8b\x45\xec\x83\xf8\x01", false},
    {"movsd (%rax), %xmm0; addsd %xmm1, %xmm0", "\xf2\x0f\x10\x00\xf2\x0f\x58\xc1", false},
};

PROPERTY(a_load_is_followed_to_its_test_and_no_further_than_the_reach) {
  for (size_t i = 0; i < COUNT_OF(loads); i++) {
    puts(loads[i].text);
    CHECK(x86_load_is_tested((const uint8_t *)loads[i].code) == loads[i].is_tested);
    CHECK(!x86_is_atomic((const uint8_t *)loads[i].code));
  }
  CHECK(x86_is_atomic((const uint8_t[X86_POLLING_REACH]){0xf0, 0x0f, 0xc1, 0x02})); /* lock xadd */
  CHECK(x86_is_atomic((const uint8_t[X86_POLLING_REACH]){0x87, 0x02}));             /* xchg */
  static const uint8_t longest[] = {0x66, 0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0};
  uint8_t *code = malloc(X86_POLLING_REACH);
  for (size_t i = 0; i < X86_POLLING_REACH; i++)
    code[i] = longest[i % sizeof longest];
  CHECK(!x86_load_is_tested(code));
  free(code);
}
