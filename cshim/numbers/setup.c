#include "numbers/setup.h"

#include "base/job.h"
#include "base/options.h"
#include "numbers/origins.h"
#include "numbers/output.h"
#include "numbers/traps.h"
#include "numbers/unset.h"

static void prepare_process(void) {
  static atomic_flag tried = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&tried) || job_level() < MPIDBG_LEVEL_CHECK)
    return;
  seeks = (option_is_set(OPTION_NANS) ? MPIDBG_SEEKS_NANS : 0) |
          (option_is_set(OPTION_UNINITIALIZED) ? MPIDBG_SEEKS_UNINITIALIZED : 0);
  if (!seeks)
    return;
  origins_init();
  output_init();
  traps_init();
  if (seeks & MPIDBG_SEEKS_UNINITIALIZED)
    unset_init();
}

__attribute__((constructor)) void numbers_prepare_early(void) {
  if (!seeks && (option_is_set(OPTION_NANS) || option_is_set(OPTION_UNINITIALIZED)) &&
      launcher_looks_like_a_rank())
    prepare_process();
}

void numbers_init(void) {
  prepare_process();
  if (seeks) {
    numbers_publish();
    origins_locate();
  }
}
