#include "numbers/output.h"

#include "base/elf_imports.h"
#include "base/next_symbol.h"
#include "mpi/events.h"
#include "numbers/fpu.h"
#include "numbers/origins.h"
#include "numbers/scan.h"
#include "stack/site.h"

#include <errno.h>
#include <printf.h>

/* libgfortran's, since version 8. */
struct array_descriptor {
  const char *base;
  size_t offset, element_bytes;
  int version;
  signed char rank, type;
  short attribute;
  ptrdiff_t span;
  struct {
    ptrdiff_t stride, lower, upper;
  } axes[];
};

static size_t (*next_fwrite)(const void *, size_t, size_t, FILE *);
static void (*next_real)(void *, const void *, int);
static void (*next_array)(void *, const struct array_descriptor *, int, size_t);
static float (*next_value_4)(const float *, const void *);
static double (*next_value_8)(const double *, const void *);

static void describe(const struct scan *scan, struct mpidbg_observation *seen) {
  state_unlock();
  seen->posted.site = site_here((uintptr_t)scan->subject);
  state_lock();
}

static void examine(const void *data, size_t bytes, unsigned real_width, bool is_formatted,
                    const void *pc) {
  struct footprint footprint;
  int saved_errno = errno;
  bool paused = false;
  if (self.call || self.is_mpi_thread || !numbers_can_record() ||
      !footprint_init_dense(&footprint, (uintptr_t)data, 1, (int64_t)bytes))
    return;
  struct scan scan = {real_width,         MAX(real_width, 1),           .is_plain = true,
                      .is_printed = true, .is_formatted = is_formatted, .describe = describe,
                      .subject = pc};
  if (recording)
    on_shim_entered(&paused);
  state_lock();
  scan_footprint(&scan, &footprint);
  state_unlock();
  on_shim_left(paused);
  errno = saved_errno;
}

/* These two return what makes glibc carry on as it would have. */

static int on_conversion(FILE *stream, const struct printf_info *info, const void *const *values) {
  (void)stream;
  if (!info->is_long_double && widened(number_in(*values, sizeof(double))))
    examine(*values, sizeof(double), sizeof(double), true, __builtin_return_address(0));
  return -2;
}

static int on_specifier(const struct printf_info *info, size_t count, int *types, int *sizes) {
  (void)info, (void)count, (void)types, (void)sizes;
  return -1;
}

static size_t on_fwrite(const void *data, size_t size, size_t count, FILE *stream) {
  size_t written = next_fwrite(data, size, count, stream);
  if (origins_have_nans())
    examine(data, written * size, 0, false, __builtin_return_address(0));
  return written;
}

static bool is_real_width(size_t bytes) {
  return bytes == sizeof(float) || bytes == sizeof(double);
}

static void on_real(void *transfer, const void *value, int kind) {
  if (is_real_width(kind) && widened(number_in(value, kind)))
    examine(value, kind, kind, false, __builtin_return_address(0));
  next_real(transfer, value, kind);
}

static void on_array(void *transfer, const struct array_descriptor *array, int kind,
                     size_t length) {
  enum { REAL_TYPE = 3, COMPLEX_TYPE = 4 };
  ptrdiff_t count = array->span == (ptrdiff_t)array->element_bytes;
  for (int axis = 0; axis < array->rank; axis++) /* 0 unless it is all in one piece */
    count *= array->axes[axis].stride == count
                 ? MAX(array->axes[axis].upper - array->axes[axis].lower + 1, 0)
                 : 0;
  if ((array->type == REAL_TYPE || array->type == COMPLEX_TYPE) && is_real_width(kind))
    examine(array->base, count * array->element_bytes, kind, false, __builtin_return_address(0));
  next_array(transfer, array, kind, length);
}

/* Before version 13, libgfortran computes the constants of ieee_value(), and turns traps off. */
static unsigned begin_constant(void) {
  unsigned traps = fpu_traps();
  scan_note_default_constant();
  fpu_set_traps(traps & fpu_programs_traps());
  return traps;
}

static float on_value_4(const float *like, const void *class) {
  unsigned traps = begin_constant();
  float value = next_value_4(like, class);
  fpu_set_traps(traps);
  return value;
}

static double on_value_8(const double *like, const void *class) {
  unsigned traps = begin_constant();
  double value = next_value_8(like, class);
  fpu_set_traps(traps);
  return value;
}

#define REDIRECT(name, next, hook)                                                                 \
  if (((next) = next_symbol(name)))                                                                \
  imports_redirect(name, hook)

void output_init(void) {
  __typeof__(&register_printf_specifier) add =
      next_symbol("register_printf_specifier"); /* not musl's */
  if (add && !any_symbol("quadmath_snprintf"))  /* which has these specifiers for itself */
    for (const char *letter = "eEfFgG"; *letter; letter++)
      add(*letter, on_conversion, on_specifier);
  REDIRECT("fwrite", next_fwrite, on_fwrite);
  REDIRECT("__ieee_arithmetic_MOD_ieee_value_4", next_value_4, on_value_4);
  REDIRECT("__ieee_arithmetic_MOD_ieee_value_8", next_value_8, on_value_8);
  REDIRECT("_gfortran_transfer_real_write", next_real, on_real);
  if (any_symbol("_gfortran_findloc0_i4")) /* version 9 */
    REDIRECT("_gfortran_transfer_array_write", next_array, on_array);
}
