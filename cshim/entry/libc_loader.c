/* The program's calls of the dynamic loader. */
#include "base/loader_lock.h"
#include "base/next_symbol.h"
#include "entry/libc_versions.h"
#include "heap/bypass.h"
#include "heap/fenced_allocator.h"
#include "heap/region.h"
#include "heap/statics.h"
#include "mpi/bypassed_calls.h"
#include "mpi/events.h"
#include "stack/site_cache.h"

#include <link.h>

FIND_NEXT(dlopen)
FIND_NEXT(dlmopen)
FIND_NEXT(dlclose)

/* Every library calls this as it starts: once it is bound, and before its constructors. A program
 * that is built for gprof has its own, and then the next dlsym() has to do. */
EXPORT void __gmon_start__(void) { bypassed_calls_look(); }

/* The loader goes by the return address, for the search path and for RTLD_NEXT. So each of the next
 * three must end in a jump, which leaves the caller's in place. */

EXPORT void *dlopen(const char *path, int flags) {
  __typeof__(&dlopen) next = NEXT(dlopen);
  bypassed_calls_before_dlopen(flags);
  return next(path, flags);
}

EXPORT void *dlmopen(Lmid_t space, const char *path, int flags) {
  __typeof__(&dlmopen) next = NEXT(dlmopen);
  bypassed_calls_before_dlmopen(space, flags);
  return next(space, path, flags);
}

/* Only for calls that name a version, so that the shim's own, which name none, reach the loader. */
EXPORT_AS(mpidbg_dlsym, dlsym, "GLIBC_2.34");
EXPORT void *mpidbg_dlsym(void *library, const char *name) {
  if (library != RTLD_DEFAULT && library != RTLD_NEXT && !self.call && !self.locked)
    bypassed_calls_before_dlsym(library, name, __builtin_return_address(0));
  /* As for ctypes.CDLL("libc.so.6").free. */
  if (library != RTLD_DEFAULT && library != RTLD_NEXT && fenced_may_redirect(name))
    return fenced_redirect_symbol(dlsym(library, name));
  return dlsym(library, name);
}

EXPORT_AS(mpidbg_old_dlsym, dlsym, FIRST_GLIBC);
EXPORT __typeof__(mpidbg_dlsym) mpidbg_old_dlsym __attribute__((alias("mpidbg_dlsym")));

/* As with dlsym(), the shim's own calls do not come here. */
EXPORT_AS(mpidbg_dl_iterate_phdr, dl_iterate_phdr, FIRST_GLIBC);
EXPORT int mpidbg_dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
  loader_reserve();
  int result = dl_iterate_phdr(visit, data);
  loader_unreserve();
  return result;
}

/* Whatever is mapped there next is not that library's code or data. */
EXPORT int dlclose(void *object) {
  static _Atomic uint64_t known_unloads;
  bool has_regions = recording && statics_are_listed() && !self.locked;
  bool paused = false;
  if (has_regions)
    on_shim_entered(&paused);
  if (!self.call && !self.locked) /* its stale blocks would outlast it */
    bypass_look();
  int result = NEXT(dlclose)(object);
  uint64_t unloads = loader_changes().unloads;
  if (atomic_exchange(&known_unloads, unloads) != unloads)
    site_caches_outdate();
  if (has_regions)
    regions_follow_loader();
  on_shim_left(paused);
  return result;
}
