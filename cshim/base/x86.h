/* Decodes the head of an SSE, VEX or EVEX instruction. The bytes may be any other instruction, or
 * none at all. */
#ifndef MPIDBG_BASE_X86_H
#define MPIDBG_BASE_X86_H

#include "base/shim.h"

enum { X86_LONGEST_INSTRUCTION = 15 };
enum { X86_LONGEST_HEAD = 8 }; /* x86_head() reads no more bytes */
enum { X86_B = 1, X86_X = 2, X86_R = 4, X86_W = 8, X86_HIGH_R = 16 };
enum x86_encoding { X86_SSE, X86_VEX, X86_EVEX };

struct x86_head {
  enum x86_encoding encoding;
  unsigned map;    /* 1 for opcodes after 0f, 2 after 0f 38, 3 after 0f 3a; 0 if it is none */
  unsigned prefix; /* 0, or 1 to 3 for 66, f3 and f2 */
  unsigned opcode;
  unsigned bytes;  /* of its registers */
  unsigned rex;    /* X86_B and so on, however they are encoded */
  unsigned source; /* the register that VEX and EVEX add */
  unsigned mask;   /* EVEX's register of lanes, or 0 */
  bool broadcast;
  unsigned length; /* up to its ModRM byte */
};

struct x86_head x86_head(const uint8_t *code);

#endif
