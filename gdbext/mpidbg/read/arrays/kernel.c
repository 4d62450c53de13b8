/* The loops over an array's elements, for which Python is ten times too slow. kernel.py compiles
   this file and calls it. It never runs inside a rank, and it needs no C library. */
#include <float.h>
#include <stdbool.h>
#include <stdint.h>

#if LDBL_MANT_DIG == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif
typedef __int128 int128;
typedef unsigned __int128 uint128;

struct axis {
  int64_t length;
  int64_t stride; /* in bytes */
  int64_t step;   /* in positions, which number the elements in the language's order */
};

/* Elements that are evenly spaced. */
struct row {
  const char *data;
  int64_t position;
  struct axis axis;
  bool is_swapped;
};

struct occurrences {
  int64_t times, first;
};

struct summary {
  int128 integer_sum;
  union {
    int128 integer;
    long double real;
  } least, greatest;
  long double sum[2], lost[2];   /* real and imaginary; what rounding has taken from them */
  int64_t least_at, greatest_at; /* -1 until there is a finite element */
  struct occurrences nans, infinities;
};

typedef void visitor(const struct row *row, void *result);

/* Visits the rows of a block. The last axis runs along a row. */
void walk(visitor *visit, void *result, const char *data, int64_t position, const struct axis *axes,
          int count, bool is_swapped) {
  if (count == 1)
    visit(&(struct row){data, position, *axes, is_swapped}, result);
  else
    for (int64_t i = 0; i < axes->length; i++)
      walk(visit, result, data + i * axes->stride, position + i * axes->step, axes + 1, count - 1,
           is_swapped);
}

static inline void fetch(void *number, int size, const struct row *row, int64_t i, int part) {
  const char *from = row->data + i * row->axis.stride + (int64_t)part * size;
  char reversed[sizeof(int128)];
  if (__builtin_expect(row->is_swapped, false)) {
    for (int byte = 0; byte < size; byte++)
      reversed[byte] = from[size - 1 - byte];
    from = reversed;
  }
  __builtin_memcpy(number, from, size);
}

static inline void count(struct occurrences *seen, int64_t position) {
  if (!seen->times++ || position < seen->first)
    seen->first = position;
}

static inline float from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent == 31 ? (fraction ? __builtin_nanf("") : __builtin_inff())
               : exponent     ? (float)(1024 + fraction) * (float)(1 << (exponent - 1)) * 0x1p-24F
                              : (float)fraction * 0x1p-24F;
  return bits >> 15 ? -size : size;
}

/* Its macros take types and operators, and its 8-bit integers are numbers. */
/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-signed-char-misuse) */
#define AS_IS(x) (x)
#define IS_TRUE(x) ((x) != 0)

/* load_NAME() gives part of an element, and copy_NAME() puts a row at its positions. */
#define ELEMENT(NAME, STORED, COPIED, CONVERT, PARTS)                                              \
  static inline __typeof__(CONVERT((STORED)0)) load_##NAME(const struct row *row, int64_t i,       \
                                                           int part) {                             \
    STORED stored;                                                                                 \
    fetch(&stored, sizeof stored, row, i, part);                                                   \
    return CONVERT(stored);                                                                        \
  }                                                                                                \
  void copy_##NAME(const struct row *given, COPIED *copy) {                                        \
    const struct row row = *given;                                                                 \
    for (int64_t i = 0; i < row.axis.length; i++)                                                  \
      for (int part = 0; part < (PARTS); part++)                                                   \
        copy[(row.position + i * row.axis.step) * (PARTS) + part] = load_##NAME(&row, i, part);    \
  }

/* Rows come in the order of their addresses, so of two equals the later may have the first place.
 */
#define KEEP(BEST, BETTER)                                                                         \
  if (summary.BEST##_at < 0 || key BETTER BEST || (key == BEST && at < summary.BEST##_at)) {       \
    BEST = key;                                                                                    \
    summary.BEST##_at = at;                                                                        \
  }

#define INTEGER(NAME, STORED, COPIED, CONVERT)                                                     \
  ELEMENT(NAME, STORED, COPIED, CONVERT, 1)                                                        \
  void scan_##NAME(const struct row *given, struct summary *result) {                              \
    const struct row row = *given;                                                                 \
    struct summary summary = *result;                                                              \
    STORED least = summary.least.integer, greatest = summary.greatest.integer;                     \
    for (int64_t i = 0, at = row.position; i < row.axis.length; i++, at += row.axis.step) {        \
      STORED key = load_##NAME(&row, i, 0);                                                        \
      summary.integer_sum = (uint128)summary.integer_sum + key;                                    \
      KEEP(least, <)                                                                               \
      KEEP(greatest, >)                                                                            \
    }                                                                                              \
    summary.least.integer = least;                                                                 \
    summary.greatest.integer = greatest;                                                           \
    *result = summary;                                                                             \
  }

/* It sums with compensation for rounding, and orders complex numbers by the square of the modulus.
 */
#define REAL(NAME, STORED, COPIED, CONVERT, PARTS, SUM, KEY)                                       \
  ELEMENT(NAME, STORED, COPIED, CONVERT, PARTS)                                                    \
  void scan_##NAME(const struct row *given, struct summary *result) {                              \
    const struct row row = *given;                                                                 \
    struct summary summary = *result;                                                              \
    KEY least = summary.least.real, greatest = summary.greatest.real;                              \
    SUM sum[] = {summary.sum[0], summary.sum[1]}, lost[] = {summary.lost[0], summary.lost[1]};     \
    for (int64_t i = 0, at = row.position; i < row.axis.length; i++, at += row.axis.step) {        \
      SUM x[] = {load_##NAME(&row, i, 0), (PARTS) == 2 ? load_##NAME(&row, i, 1) : 0};             \
      if (!__builtin_isfinite(x[0]) || !__builtin_isfinite(x[1])) {                                \
        count(__builtin_isunordered(x[0], x[1]) ? &summary.nans : &summary.infinities, at);        \
        continue;                                                                                  \
      }                                                                                            \
      for (int part = 0; part < (PARTS); part++) {                                                 \
        SUM next = sum[part] + x[part], added = next - sum[part];                                  \
        lost[part] += (sum[part] - (next - added)) + (x[part] - added);                            \
        sum[part] = next;                                                                          \
      }                                                                                            \
      KEY key = (PARTS) == 2 ? (KEY)x[0] * x[0] + (KEY)x[1] * x[1] : x[0];                         \
      KEEP(least, <)                                                                               \
      KEEP(greatest, >)                                                                            \
    }                                                                                              \
    summary.least.real = least;                                                                    \
    summary.greatest.real = greatest;                                                              \
    for (int part = 0; part < (PARTS); part++) {                                                   \
      summary.sum[part] = sum[part];                                                               \
      summary.lost[part] = lost[part];                                                             \
    }                                                                                              \
    *result = summary;                                                                             \
  }

/* The names are numpy's kind and size, with a q for binary128. */
INTEGER(b1, uint8_t, bool, IS_TRUE)
INTEGER(b2, uint16_t, bool, IS_TRUE)
INTEGER(b4, uint32_t, bool, IS_TRUE)
INTEGER(b8, uint64_t, bool, IS_TRUE)
INTEGER(b16, uint128, bool, IS_TRUE)
INTEGER(i1, int8_t, int8_t, AS_IS)
INTEGER(i2, int16_t, int16_t, AS_IS)
INTEGER(i4, int32_t, int32_t, AS_IS)
INTEGER(i8, int64_t, int64_t, AS_IS)
INTEGER(i16, int128, long double, AS_IS)
INTEGER(u1, uint8_t, uint8_t, AS_IS)
INTEGER(u2, uint16_t, uint16_t, AS_IS)
INTEGER(u4, uint32_t, uint32_t, AS_IS)
INTEGER(u8, uint64_t, uint64_t, AS_IS)
INTEGER(u16, uint128, long double, AS_IS)
REAL(f2, uint16_t, float, from_half, 1, double, double)
REAL(f4, float, float, AS_IS, 1, double, double)
REAL(f8, double, double, AS_IS, 1, double, double)
REAL(f16, long double, long double, AS_IS, 1, long double, long double)
REAL(f16q, quad, long double, AS_IS, 1, long double, long double)
REAL(c8, float, float, AS_IS, 2, double, double)
REAL(c16, double, double, AS_IS, 2, double, long double)
REAL(c32, long double, long double, AS_IS, 2, long double, long double)
REAL(c32q, quad, long double, AS_IS, 2, long double, long double)
/* NOLINTEND(bugprone-macro-parentheses, bugprone-signed-char-misuse) */
