#include "stack/frame_rules.h"

/* libgcc finds a function's entry, among those of all loaded files. No header declares this. */
struct bases {
  void *text, *data, *function;
};
const uint8_t *_Unwind_Find_FDE(void *pc, struct bases *bases); // NOLINT

enum operation {
  OP_DEREF = 0x06,
  OP_PLUS_UCONST = 0x23,
  OP_BREG0 = 0x70,
};

enum instruction {
  CFA_NOP = 0x00,
  CFA_ADVANCE_LOC1 = 0x02,
  CFA_ADVANCE_LOC2 = 0x03,
  CFA_ADVANCE_LOC4 = 0x04,
  CFA_OFFSET_EXTENDED = 0x05,
  CFA_RESTORE_EXTENDED = 0x06,
  CFA_UNDEFINED = 0x07,
  CFA_SAME_VALUE = 0x08,
  CFA_REGISTER = 0x09,
  CFA_REMEMBER_STATE = 0x0a,
  CFA_RESTORE_STATE = 0x0b,
  CFA_DEF_CFA = 0x0c,
  CFA_DEF_CFA_REGISTER = 0x0d,
  CFA_DEF_CFA_OFFSET = 0x0e,
  CFA_DEF_CFA_EXPRESSION = 0x0f,
  CFA_EXPRESSION = 0x10,
  CFA_OFFSET_EXTENDED_SF = 0x11,
  CFA_DEF_CFA_SF = 0x12,
  CFA_DEF_CFA_OFFSET_SF = 0x13,
  CFA_VAL_OFFSET = 0x14,
  CFA_VAL_EXPRESSION = 0x16,
  CFA_NEGATE_RA_STATE = 0x2d,
  CFA_ARGS_SIZE = 0x2e,
  /* These have an operand in their lower six bits. */
  CFA_ADVANCE_LOC = 0x40,
  CFA_OFFSET = 0x80,
  CFA_RESTORE = 0xc0,
};

struct bytes {
  const uint8_t *at, *end;
};

static uint64_t take_fixed(struct bytes *bytes, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size && bytes->at < bytes->end; i++)
    value |= (uint64_t)*bytes->at++ << 8 * i;
  return value;
}

static int64_t take_number(struct bytes *bytes, bool is_signed) {
  uint64_t value = 0;
  unsigned shift = 0;
  uint8_t byte = 0x80;
  for (; byte & 0x80 && shift < 64 && bytes->at < bytes->end; shift += 7) {
    byte = *bytes->at++;
    value |= (uint64_t)(byte & 0x7f) << shift;
  }
  if (is_signed && byte & 0x40 && shift < 64)
    value |= ~UINT64_C(0) << shift;
  return (int64_t)value;
}

static int64_t take_unsigned(struct bytes *bytes) { return take_number(bytes, false); }

static int64_t take_signed(struct bytes *bytes) { return take_number(bytes, true); }

static struct bytes take_block(struct bytes *bytes) {
  size_t size = take_unsigned(bytes);
  struct bytes block = {bytes->at, bytes->at + MIN(size, (size_t)(bytes->end - bytes->at))};
  bytes->at = block.end;
  return block;
}

static void skip_pointer(struct bytes *bytes, uint8_t encoding) {
  static const uint8_t sizes[8] = {sizeof(void *), 0, 2, 4, 8};
  if (sizes[encoding & 7])
    take_fixed(bytes, sizes[encoding & 7]);
  else
    take_unsigned(bytes);
}

static struct bytes record_at(const uint8_t *start) {
  uint32_t length;
  memcpy(&length, start, sizeof length);
  return (struct bytes){start + sizeof length, start + sizeof length + length};
}

/* What the entries of many functions have in common (a CIE). */
struct common {
  int64_t code_unit, data_unit;
  uint8_t encoding; /* of pointers */
  bool has_extras, is_signal_return, is_known;
  struct bytes instructions;
};

static struct common read_common(const uint8_t *start) {
  struct common common = {0};
  struct bytes bytes = record_at(start);
  take_fixed(&bytes, 4);
  uint64_t version = take_fixed(&bytes, 1);
  const char *letters = (const char *)bytes.at;
  while (take_fixed(&bytes, 1))
    continue;
  common.code_unit = take_unsigned(&bytes);
  common.data_unit = take_signed(&bytes);
  common.has_extras = *letters == 'z';
  common.is_known =
      take_unsigned(&bytes) == DWARF_RETURN && version <= 3 && (common.has_extras || !*letters);
  struct bytes extras = common.has_extras ? take_block(&bytes) : (struct bytes){0};
  for (; *letters; letters++) {
    common.is_signal_return |= *letters == 'S';
    if (*letters == 'R')
      common.encoding = take_fixed(&extras, 1);
    else if (*letters == 'L')
      take_fixed(&extras, 1);
    else if (*letters == 'P')
      skip_pointer(&extras, take_fixed(&extras, 1));
  }
  common.instructions = bytes;
  return common;
}

static struct place in_register(uint64_t number, int64_t offset) {
  return (struct place){offset, .base = number, .is_unknown = number >= DWARF_REGISTERS};
}

static struct place take_expression(struct bytes *bytes) {
  struct bytes expression = take_block(bytes);
  uint64_t number = take_fixed(&expression, 1) - OP_BREG0;
  struct place place = in_register(number, take_signed(&expression));
  if (expression.at < expression.end) {
    place.is_indirect = true;
    place.is_unknown |= take_fixed(&expression, 1) != OP_DEREF;
  }
  if (expression.at < expression.end) {
    place.is_unknown |= take_fixed(&expression, 1) != OP_PLUS_UCONST;
    place.addend = (int32_t)take_unsigned(&expression);
  }
  place.is_unknown |= expression.at < expression.end;
  return place;
}

static void forget(struct frame_rules *rules, uint64_t number) {
  if (number < DWARF_REGISTERS)
    rules->changed &= ~(UINT32_C(1) << number);
}

static void keep(struct frame_rules *rules, uint64_t number, struct place place, bool is_value) {
  if (number >= DWARF_REGISTERS)
    return;
  /* libmvec saves some at places that we cannot work out. The walk seldom needs those. */
  if (place.is_unknown && number != DWARF_FP && number != DWARF_SP && number != DWARF_RETURN) {
    forget(rules, number);
    return;
  }
  place.is_value = is_value;
  rules->registers[number] = place;
  rules->changed |= UINT32_C(1) << number;
}

struct machine {
  const struct common *common;
  struct frame_rules *rules;
  int64_t distance; /* from the row that is being built to the instruction in question */
  struct bytes bytes;
};

static struct place in_frame(const struct machine *machine, int64_t units) {
  return (struct place){units * machine->common->data_unit, .base = BASE_FRAME};
}

/* A function starts with all registers in place, but for a return address that a call pushed. */
static void restore(struct machine *machine, uint64_t number) {
  forget(machine->rules, number);
#if defined(__x86_64__)
  if (number == DWARF_RETURN)
    keep(machine->rules, number, (struct place){-8, .base = BASE_FRAME}, false);
#endif
}

static bool change_register(struct machine *machine, unsigned instruction, uint64_t number) {
  struct frame_rules *rules = machine->rules;
  struct bytes *bytes = &machine->bytes;
  switch (instruction) {
  case CFA_OFFSET_EXTENDED:
  case CFA_VAL_OFFSET:
    keep(rules, number, in_frame(machine, take_unsigned(bytes)), instruction == CFA_VAL_OFFSET);
    return true;
  case CFA_OFFSET_EXTENDED_SF:
    keep(rules, number, in_frame(machine, take_signed(bytes)), false);
    return true;
  case CFA_REGISTER:
    keep(rules, number, in_register(take_unsigned(bytes), 0), true);
    return true;
  case CFA_EXPRESSION:
  case CFA_VAL_EXPRESSION:
    keep(rules, number, take_expression(bytes), instruction == CFA_VAL_EXPRESSION);
    return true;
  case CFA_RESTORE_EXTENDED:
    restore(machine, number);
    return true;
  case CFA_UNDEFINED:
  case CFA_SAME_VALUE:
    rules->is_outermost |= instruction == CFA_UNDEFINED && number == DWARF_RETURN;
    forget(rules, number);
    return true;
  default:
    return false;
  }
}

static bool carry_out(struct machine *machine, unsigned instruction) {
  struct place *frame = &machine->rules->frame;
  struct bytes *bytes = &machine->bytes;
  const struct common *common = machine->common;
  unsigned operand = instruction % CFA_ADVANCE_LOC;
  switch (instruction < CFA_ADVANCE_LOC ? instruction : instruction - operand) {
  case CFA_NOP:
    return true;
  case CFA_ADVANCE_LOC:
    machine->distance -= operand * common->code_unit;
    return true;
  case CFA_ADVANCE_LOC1:
  case CFA_ADVANCE_LOC2:
  case CFA_ADVANCE_LOC4:
    machine->distance -=
        (int64_t)take_fixed(bytes, 1U << (instruction - CFA_ADVANCE_LOC1)) * common->code_unit;
    return true;
  case CFA_OFFSET:
    return change_register(machine, CFA_OFFSET_EXTENDED, operand);
  case CFA_RESTORE:
    return change_register(machine, CFA_RESTORE_EXTENDED, operand);
  case CFA_DEF_CFA:
    *frame = in_register(take_unsigned(bytes), 0);
    /* fall through */
  case CFA_DEF_CFA_OFFSET:
    frame->offset = take_unsigned(bytes);
    return true;
  case CFA_DEF_CFA_SF:
    *frame = in_register(take_unsigned(bytes), 0);
    /* fall through */
  case CFA_DEF_CFA_OFFSET_SF:
    frame->offset = take_signed(bytes) * common->data_unit;
    return true;
  case CFA_DEF_CFA_REGISTER:
    *frame = in_register(take_unsigned(bytes), frame->offset);
    return true;
  case CFA_DEF_CFA_EXPRESSION:
    *frame = take_expression(bytes);
    return true;
  case CFA_NEGATE_RA_STATE:
    machine->rules->is_signed = true; /* a mask does no harm to an address that has none */
    return true;
  case CFA_ARGS_SIZE:
    take_unsigned(bytes);
    return true;
  default:
    return change_register(machine, instruction, take_unsigned(bytes));
  }
}

static bool run(struct machine *machine, struct bytes instructions) {
  enum { MOST_REMEMBERED = 2 };
  struct frame_rules remembered[MOST_REMEMBERED];
  unsigned depth = 0;
  machine->bytes = instructions;
  while (machine->bytes.at < machine->bytes.end && machine->distance >= 0) {
    unsigned instruction = *machine->bytes.at++;
    if (instruction == CFA_REMEMBER_STATE && depth < MOST_REMEMBERED)
      remembered[depth++] = *machine->rules;
    else if (instruction == CFA_RESTORE_STATE && depth)
      *machine->rules = remembered[--depth];
    else if (!carry_out(machine, instruction))
      return false;
  }
  return true;
}

static bool are_known(const struct frame_rules *rules) {
  for (uint32_t left = rules->changed; left; left &= left - 1)
    if (rules->registers[__builtin_ctz(left)].is_unknown)
      return false;
  return !rules->frame.is_unknown;
}

enum rules_outcome frame_rules_at(uintptr_t pc, struct frame_rules *rules) {
  struct bases bases;
  const uint8_t *start = _Unwind_Find_FDE((void *)pc, &bases);
  if (!start)
    return RULES_NONE;
  struct bytes entry = record_at(start);
  const uint8_t *link = entry.at;
  struct common common = read_common(link - take_fixed(&entry, 4));
  if (common.is_signal_return)
    return RULES_NONE;
  skip_pointer(&entry, common.encoding); /* the function's start */
  skip_pointer(&entry, common.encoding); /* and its size */
  if (common.has_extras)
    take_block(&entry);
  rules->frame = (struct place){.is_unknown = true};
  rules->changed = 0;
  rules->is_signed = rules->is_outermost = false;
  struct machine machine = {&common, rules, (int64_t)(pc - (uintptr_t)bases.function), {0}};
  if (!common.is_known || !run(&machine, common.instructions) || !run(&machine, entry))
    return RULES_UNKNOWN;
  if (rules->is_outermost)
    return RULES_OUTERMOST;
  return are_known(rules) ? RULES_FOUND : RULES_UNKNOWN;
}

uintptr_t function_at(uintptr_t pc) {
  struct bases bases;
  return _Unwind_Find_FDE((void *)pc, &bases) ? (uintptr_t)bases.function : 0;
}
