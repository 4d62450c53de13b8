#include "trace/summary.h"

#include "numbers/fpu.h"
#include "record/buffer_data.h"
#include "stack/python.h"
#include "trace/pickles.h"
#include "types/stretches.h"

enum { LANES = 4, STEP_BYTES = LANES * sizeof(uint64_t), STAGE_BYTES = 1 << 12 };
enum { MOST_STEPS = 1 << 14 }; /* at a time, so that no sum of sums overflows */

typedef uint64_t words __attribute__((vector_size(STEP_BYTES)));
typedef int64_t longs __attribute__((vector_size(STEP_BYTES)));
typedef double doubles __attribute__((vector_size(STEP_BYTES)));
typedef int32_t ints __attribute__((vector_size(STEP_BYTES / 2)));
typedef float floats __attribute__((vector_size(STEP_BYTES / 2)));

static struct {
  struct event *event;
  uint64_t bytes;
  bool is_unreadable;
  size_t staged;
  /* Of what has left the stage: */
  uint64_t steps;
  unsigned __int128 checksum, locator;
  double sum, moment, size; /* the moment has each number multiplied by its place */
  uint8_t stage[STAGE_BYTES];
} total;

#define INLINE static inline __attribute__((always_inline))

/* A sum of running sums weighs each value by its place, with no multiplication. */
INLINE void add_units(const uint8_t *data, uint64_t steps) {
  words low = {0}, high = {0}, lows = {0}, highs = {0}, next;
  for (uint64_t step = 0; step < steps; step++) {
    memcpy(&next, data + step * STEP_BYTES, sizeof next);
    lows += low += next & UINT32_MAX;
    highs += high += next >> 32;
  }
  lows = low * steps - lows;
  highs = high * steps - highs;
  bool is_wide = total.event->shape.width == sizeof(uint64_t);
  for (int lane = 0; lane < LANES; lane++) {
    unsigned shift = is_wide ? 32 : 0;
    unsigned __int128 sum = low[lane] + ((unsigned __int128)high[lane] << shift);
    unsigned __int128 moment = lows[lane] + ((unsigned __int128)highs[lane] << shift);
    moment = sum * (total.steps * LANES + lane) + moment * LANES;
    total.checksum += sum;
    total.locator += is_wide ? moment : 2 * moment + high[lane];
  }
}

/* `Type` is a vector of as many numbers as there are lanes. */
#define ADD_NUMBERS(Type)                                                                          \
  for (uint64_t at = 0; at < steps * STEP_BYTES; at += sizeof(Type)) {                             \
    Type numbers;                                                                                  \
    memcpy(&numbers, data + at, sizeof numbers);                                                   \
    doubles next = __builtin_convertvector(numbers, doubles);                                      \
    sums += sum += next;                                                                           \
    size += (doubles)((longs)next & INT64_MAX);                                                    \
  }

INLINE void add_numbers(const uint8_t *data, uint64_t steps) {
  const struct mpidbg_shape *shape = &total.event->shape;
  doubles sum = {0}, sums = {0}, size = {0};
  bool is_wide = shape->width == sizeof(double);
  if (shape->content == MPIDBG_CONTENT_REALS && is_wide)
    ADD_NUMBERS(doubles)
  else if (shape->content == MPIDBG_CONTENT_REALS)
    ADD_NUMBERS(floats)
  else if (is_wide)
    ADD_NUMBERS(longs)
  else
    ADD_NUMBERS(ints)
  double end = (double)(total.steps + steps) * STEP_BYTES / shape->width;
  for (int lane = 0; lane < LANES; lane++) {
    total.sum += sum[lane];
    total.size += size[lane];
    total.moment += (end + lane) * sum[lane] - LANES * sums[lane];
  }
}

INLINE void add_all(const uint8_t *data, uint64_t steps) {
  add_units(data, steps);
  if (total.event->shape.content != MPIDBG_CONTENT_BYTES)
    add_numbers(data, steps);
}

#if defined(__x86_64__)
static __attribute__((target("avx2"))) void add_with_avx2(const uint8_t *data, uint64_t steps) {
  add_all(data, steps);
}
#endif

static __attribute__((noinline)) void add_with_any(const uint8_t *data, uint64_t steps) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    add_with_avx2(data, steps);
    return;
  }
#endif
  add_all(data, steps);
}

static void add_steps(const uint8_t *data, uint64_t steps) {
  if (!total.steps) {
    total.checksum = total.locator = 0;
    total.sum = total.moment = total.size = 0;
  }
  struct fpu_setting programs = fpu_borrow();
  add_with_any(data, steps);
  fpu_give_back(programs);
  total.steps += steps;
}

static void add_stretch(struct stretch stretch, void *context) {
  (void)context;
  total.bytes += stretch.length;
  while (stretch.length) {
    size_t taken = MIN(stretch.length, STAGE_BYTES - total.staged);
    if (!total.staged && stretch.length >= STAGE_BYTES / 4) {
      taken = MIN(stretch.length / STEP_BYTES, MOST_STEPS) * STEP_BYTES;
      add_steps(stretch.bytes, taken / STEP_BYTES);
    } else {
      memcpy(total.stage + total.staged, stretch.bytes, taken);
      if ((total.staged = (total.staged + taken) % STAGE_BYTES) == 0)
        add_steps(total.stage, STAGE_BYTES / STEP_BYTES);
    }
    stretch.bytes += taken;
    stretch.length -= taken;
  }
}

void summary_begin(struct event *event) {
  total.event = event;
  total.bytes = total.staged = total.steps = 0;
  total.is_unreadable = false;
  memset(total.stage, 0, MPIDBG_TRACE_PLAIN_BYTES);
}

/* False for a long double, most of whose kinds have bytes that nobody sets. */
static bool note_content(uint32_t index) {
  const struct datatype_private *datatype = datatype_private(index);
  struct mpidbg_shape *shape = &total.event->shape;
  bool is_mixed = datatype_at(index)->field_count;
  unsigned width = datatype->real_width ? datatype->real_width : datatype->element_bytes;
  bool is_number = !is_mixed && (width == sizeof(int32_t) || width == sizeof(int64_t));
  enum mpidbg_content content =
      datatype->real_width ? MPIDBG_CONTENT_REALS : MPIDBG_CONTENT_INTEGERS;
  if (!total.bytes) {
    shape->content = is_number ? content : MPIDBG_CONTENT_BYTES;
    shape->width = is_number ? width : 1;
  }
  return is_mixed || width % sizeof(long double);
}

void summary_add(const struct buffer_argument *argument, int64_t received) {
  struct footprint footprint;
  if (!argument_data(argument, received, &footprint)) {
    total.is_unreadable |= argument->faulty;
    return;
  }
  bool is_plain = argument_is_plain(argument, &footprint);
  if (!note_content(argument->datatype))
    total.is_unreadable = true;
  else if (LIKELY(is_plain && footprint_is_dense(&footprint)))
    add_stretch((struct stretch){(const uint8_t *)footprint.low, footprint.single.length, 0}, NULL);
  else
    total.is_unreadable |= !footprint_read(&footprint, is_plain, add_stretch, NULL);
}

static uint64_t bits_of(double number) {
  uint64_t bits = 0;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

static __attribute__((noinline)) void put_numbers(uint64_t *into) {
  enum { MIDDLE = 1 << (MPIDBG_TRACE_CENTRE_BITS - 1) };
  double centre = total.moment / total.size * total.event->shape.width / (double)total.bytes;
  into[MPIDBG_WORD_SUM] = bits_of(total.sum) >> MPIDBG_TRACE_SUM_SHIFT;
  into[MPIDBG_WORD_SPREAD] =
      bits_of(total.size) >> MPIDBG_TRACE_SCALE_SHIFT << MPIDBG_TRACE_CENTRE_BITS |
      (centre > -1 && centre < 1 ? (uint64_t)(centre * (MIDDLE - 1) + MIDDLE) : 0);
}

static __attribute__((noinline)) void put_summary(uint64_t *into) {
  size_t padding = -total.staged % STEP_BYTES;
  memset(total.stage + total.staged, 0, padding);
  if (total.staged)
    add_steps(total.stage, (total.staged + padding) / STEP_BYTES);
  into[MPIDBG_WORD_CHECKSUM] = total.checksum % MPIDBG_TRACE_MODULUS;
  into[MPIDBG_WORD_LOCATOR] = total.locator % MPIDBG_TRACE_MODULUS;
  if (total.event->shape.content == MPIDBG_CONTENT_BYTES)
    return;
  struct fpu_setting programs = fpu_borrow();
  put_numbers(into);
  fpu_give_back(programs);
}

/* mpi4py's lower-case calls send even a single number as a pickle, which counts as that number. */
static void unpickle(struct mpidbg_shape *shape) {
  uint64_t number = 0;
  enum mpidbg_content content = pickled_number(total.stage, total.bytes, &number);
  if (content == MPIDBG_CONTENT_BYTES)
    return;
  shape->content = content;
  shape->width = total.bytes = sizeof number;
  memset(total.stage, 0, MPIDBG_TRACE_PLAIN_BYTES);
  memcpy(total.stage, &number, sizeof number);
}

void summary_end(void) {
  struct event *event = total.event;
  if (total.is_unreadable || !total.bytes)
    return;
  if (UNLIKELY(python_present) && event->shape.content == MPIDBG_CONTENT_BYTES && !total.steps)
    unpickle(&event->shape);
  event->shape.marks |= MPIDBG_MARK_DATA;
  event->words[MPIDBG_WORD_AMOUNT] = total.bytes;
  if (total.bytes <= MPIDBG_TRACE_PLAIN_BYTES)
    memcpy(&event->words[MPIDBG_WORD_CHECKSUM], total.stage, MPIDBG_TRACE_PLAIN_BYTES);
  else
    put_summary(event->words);
}
