#include "entry/loading.h"

#include "base/elf_imports.h"
#include "base/lock.h"
#include "base/unchecked_programs.h"
#include "base/words.h"
#include "watch/watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

bool mpi_is_bypassed;

static char culprit[2 * NAME_MAX];
/* MPI's Fortran or C++ library was opened that way, so whatever calls it later is past us too. */
static bool binding_is_deep;
static bool was_deep;
static atomic_ullong looked_at; /* how many libraries the loader had added by then */
static bool may_start_unseen;

/* This thread's latest dlopen(), until its libraries have been looked at. */
static _Thread_local struct {
  bool is_pending, is_deep, is_apart;
} opening __attribute__((tls_model("initial-exec")));

static const void *base_of(const void *address) {
  Dl_info found;
  return address && dladdr(address, &found) ? found.dli_fbase : NULL;
}

/* A program with a dlopen() of its own need not pass the call on to ours. */
bool loading_was_deep(void) {
  static enum { UNKNOWN, OURS, OTHER } first;
  if (first == UNKNOWN)
    first = base_of(dlsym(RTLD_DEFAULT, "dlopen")) == base_of(culprit) ? OURS : OTHER;
  return was_deep || first == OTHER;
}

void loading_init(void) {
  if (may_start_unseen)
    unchecked_tell("started", "");
  if (!mpi_is_bypassed)
    return;
  header->bypasser = words_store_text(culprit, strlen(culprit), 0);
  level = MPIDBG_LEVEL_RECORD; /* checks would follow datatypes that may be gone */
}

static const char *last_part(const char *path) {
  return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static bool starts_mpi(const char *name) {
  return !strncasecmp(name + (name[0] == 'P'), "MPI_Init", strlen("MPI_Init")) &&
         !strcasestr(name, "Initialized");
}

/* If the library does start MPI, the process will have no state to say so in. */
static void note_start(const char *path) {
  if (header || may_start_unseen)
    return;
  may_start_unseen = true;
  unchecked_tell("bypass", last_part(path));
}

static void note_bypass(const char *path, const char *means) {
  if (__atomic_exchange_n(&mpi_is_bypassed, true, __ATOMIC_RELAXED))
    return;
  snprintf(culprit, sizeof culprit, "%s (%s)", last_part(path), means);
  if (!recording || self.locked)
    return;
  bool paused = watch_is_on() && watch_pause();
  state_lock();
  loading_init();
  state_unlock();
  watch_stop();
  if (paused)
    watch_resume();
}

static bool is_mpis_name(const char *name) {
  return !strncmp(name + (name[0] == 'P'), "MPI", strlen("MPI"));
}

/* Whether the shim wraps this call, and a look-up in `library` finds another definition. */
static bool leads_past_us(void *library, const char *name) {
  if (!is_mpis_name(name))
    return false;
  const void *ours = base_of(culprit);
  const void *found = base_of(dlsym(library, name));
  if (!found || found == ours)
    return false;
  Dl_info shim;
  void *own = dladdr(culprit, &shim) ? dlopen(shim.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  return own && dlsym(own, name);
}

static bool is_bindings_name(const char *name) {
  return !strncasecmp(name + (name[0] == 'p'), "mpi_", strlen("mpi_")) ||
         !strncmp(name, "_ZN3MPI", strlen("_ZN3MPI"));
}

/* `root` is the library that was opened with RTLD_DEEPBIND, or NULL. */
static bool is_bypassing(struct import import, void *root) {
  if (is_mpis_name(import.name) && !strpbrk(import.name, "abcdefghijklmnopqrstuvwxyz"))
    return binding_is_deep; /* a Fortran name in capitals */
  if (is_mpis_name(import.name))
    return root && base_of(import.target) != base_of(culprit) && leads_past_us(root, import.name);
  return binding_is_deep && is_bindings_name(import.name);
}

static bool is_bypassing_start(struct import import, void *root) {
  return starts_mpi(import.name) && is_bypassing(import, root);
}

static bool defines(const struct dl_phdr_info *object, void *root, const char *name) {
  return root && base_of(dlsym(root, name)) == base_of(object->dlpi_phdr);
}

static bool is_binding(const struct dl_phdr_info *object, void *root) {
  return defines(object, root, "mpi_init_") || defines(object, root, "mpi_init_f08_") ||
         defines(object, root, "_ZN3MPI4InitEv");
}

struct census {
  size_t count, wanted;
  struct dl_phdr_info object;
};

static int count_up_to_wanted(struct dl_phdr_info *object, size_t size, void *context) {
  struct census *census = context;
  memcpy(&census->object, object, MIN(size, sizeof *object));
  return ++census->count == census->wanted;
}

/* One at a time, since the loader must not be called from within the iteration. */
static struct census census_up_to(size_t wanted) {
  struct census census = {.wanted = wanted};
  dl_iterate_phdr(count_up_to_wanted, &census);
  return census;
}

/* The newest libraries are the last of the list, and the one that was asked for is their first. */
static void look_at_newest(size_t fresh, size_t all) {
  const char *path = census_up_to(all - fresh + 1).object.dlpi_name;
  void *root = opening.is_deep ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  for (size_t place = all - fresh + 1; place <= all; place++) {
    struct dl_phdr_info object = census_up_to(place).object;
    binding_is_deep |= is_binding(&object, root);
  }
  for (size_t place = all - fresh + 1; place <= all; place++) {
    struct dl_phdr_info object = census_up_to(place).object;
    if (is_binding(&object, root) || defines(&object, root, "PMPI_Init") ||
        !imports_any(&object, is_bypassing, root))
      continue;
    if (imports_any(&object, is_bypassing_start, root))
      note_start(object.dlpi_name);
    note_bypass(object.dlpi_name,
                root ? "opened with RTLD_DEEPBIND" : "through bindings opened with RTLD_DEEPBIND");
  }
  int (*close_library)(void *) = dlsym(RTLD_NEXT, "dlclose");
  if (root)
    close_library(root);
}

static void look_at_opened(void) {
  if (!was_deep)
    return;
  int saved_errno = errno;
  /* A deep library opens others past our dlopen(), and may well ask the same for them. */
  opening.is_deep |= !opening.is_pending;
  opening.is_pending = false;
  struct census now = census_up_to(SIZE_MAX);
  size_t fresh = now.object.dlpi_adds - atomic_exchange(&looked_at, now.object.dlpi_adds);
  if (fresh && fresh < now.count && !self.call && !self.locked &&
      (opening.is_deep || binding_is_deep)) {
    look_at_newest(fresh, now.count);
    dlerror();
  }
  errno = saved_errno;
}

/* Every library calls this as it starts: once it is bound, and before its constructors. A program
 * that is built for gprof has its own, and then the next dlsym() has to do. */
EXPORT void __gmon_start__(void) { look_at_opened(); }

static void prepare_to_open(int flags) {
  if (flags & RTLD_NOLOAD || !(was_deep || flags & RTLD_DEEPBIND))
    return;
  if (was_deep && opening.is_pending)
    look_at_opened();
  looked_at = census_up_to(1).object.dlpi_adds;
  opening.is_deep = flags & RTLD_DEEPBIND;
  opening.is_pending = was_deep = true;
}

static RARE void look_at_symbol(void *library, const char *name, const void *caller) {
  if (opening.is_pending)
    look_at_opened();
  Dl_info found;
  if (opening.is_apart && base_of(dlsym(library, "PMPI_Init")) &&
      dlsym(library, "PMPI_Init") != dlsym(RTLD_NEXT, "PMPI_Init") &&
      dladdr(dlsym(library, name), &found)) {
    note_start(found.dli_fname);
    note_bypass(found.dli_fname, "opened with dlmopen");
  } else if (leads_past_us(library, name) && dladdr(caller, &found) &&
             base_of(caller) != base_of(culprit)) {
    if (starts_mpi(name))
      note_start(found.dli_fname);
    else
      note_bypass(found.dli_fname, "looked up with dlsym");
  }
  opening.is_apart = false;
}

/* The loader goes by the return address, for the search path and for RTLD_NEXT. So each of these
 * must end in a jump, which leaves the caller's in place. */

EXPORT void *dlopen(const char *path, int flags) {
  static __typeof__(&dlopen) next;
  if (!next)
    next = dlsym(RTLD_NEXT, "dlopen");
  prepare_to_open(flags);
  return next(path, flags);
}

EXPORT void *dlmopen(Lmid_t space, const char *path, int flags) {
  __typeof__(&dlmopen) next = dlsym(RTLD_NEXT, "dlmopen");
  prepare_to_open(space == LM_ID_BASE ? flags : RTLD_NOLOAD);
  opening.is_apart = space != LM_ID_BASE;
  return next(space, path, flags);
}

/* Only for calls that name a version, so that the shim's own, which name none, reach the loader. */
#if defined(__x86_64__)
__asm__(".symver mpidbg_old_dlsym, dlsym@GLIBC_2.2.5");
#else
__asm__(".symver mpidbg_old_dlsym, dlsym@GLIBC_2.17");
#endif
__asm__(".symver mpidbg_dlsym, dlsym@GLIBC_2.34");

EXPORT void *mpidbg_dlsym(void *library, const char *name) {
  if (library != RTLD_DEFAULT && library != RTLD_NEXT && !self.call && !self.locked &&
      (opening.is_pending || opening.is_apart || is_mpis_name(name)))
    look_at_symbol(library, name, __builtin_return_address(0));
  return dlsym(library, name);
}

EXPORT __typeof__(mpidbg_dlsym) mpidbg_old_dlsym __attribute__((alias("mpidbg_dlsym")));
