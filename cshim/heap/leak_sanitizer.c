#include "heap/leak_sanitizer.h"

#include "base/next_symbol.h"
#include "stack/module.h"

#include <link.h>

static void (*ignore_leak)(const void *);
static struct range loader_code;

bool leak_sanitizer_init(void) {
  const struct r_debug *loader = any_symbol("_r_debug"); /* which musl lacks */
  if (loader && (ignore_leak = any_symbol("__lsan_ignore_object")))
    loader_code = module_segment((const void *)loader->r_brk);
  return ignore_leak;
}

void leak_sanitizer_spare(const void *block, void *const *frame) {
  int64_t caller = (int64_t)frame[1];
  if (block && caller >= loader_code.low && caller < loader_code.high)
    ignore_leak(block);
}
