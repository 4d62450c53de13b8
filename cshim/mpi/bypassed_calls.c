#include "mpi/bypassed_calls.h"

#include "base/elf_imports.h"
#include "base/lock.h"
#include "base/next_symbol.h"
#include "base/unchecked_programs.h"
#include "base/words.h"
#include "heap/bypass.h"
#include "heap/fenced_allocator.h"
#include "mpi/events.h"
#include "mpi/parameters.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

bool mpi_is_bypassed, handles_are_bypassed;

FIND_NEXT(dlclose)

static char bypasser[2 * NAME_MAX];
/* MPI's Fortran or C++ library was opened that way, so whatever calls it later is past us too. */
static bool binding_is_deep;
static bool was_deep;
static atomic_ullong looked_at; /* how many libraries the loader had added by then */
static bool may_start_unseen;

/* This thread's latest dlopen(), until its libraries have been looked at. */
static THREAD_LOCAL struct { bool is_pending, is_deep, is_apart; } opening;

static const void *base_of(const void *address) {
  Dl_info found;
  return address && dladdr(address, &found) ? found.dli_fbase : NULL;
}

void bypassed_calls_init(void) {
  if (may_start_unseen)
    unchecked_tell("started", "");
  if (handles_are_bypassed)
    note_gap(MPIDBG_GAP_HANDLE_CALLS);
  if (!mpi_is_bypassed)
    return;
  header->bypasser = words_store_text(bypasser, strlen(bypasser), 0);
  level = MPIDBG_LEVEL_RECORD; /* checks would follow datatypes that may be gone */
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
  unchecked_tell("bypass", after_last(path, '/'));
}

static void note_bypass(const char *path, const char *means) {
  if (__atomic_exchange_n(&mpi_is_bypassed, true, __ATOMIC_RELAXED))
    return;
  snprintf(bypasser, sizeof bypasser, "%s (%s)", after_last(path, '/'), means);
  if (!recording || self.locked)
    return;
  bool paused = false;
  on_shim_entered(&paused);
  state_lock();
  bypassed_calls_init();
  state_unlock();
  on_mpi_bypassed();
  on_shim_left(paused);
}

static bool is_mpi_name(const char *name) {
  return !strncmp(name + (name[0] == 'P'), "MPI", strlen("MPI"));
}

/* Whether the shim records this call, and a look-up in `library` finds another definition. */
static bool leads_past_us(void *library, const char *name) {
  if (!is_mpi_name(name))
    return false;
  const void *ours = base_of(bypasser);
  const void *found = base_of(dlsym(library, name));
  if (!found || found == ours)
    return false;
  unsigned id = call_number(name + (name[0] == 'P'));
  if (id >= FIRST_LIGHT_CALL && call_parameters[id].changes_handles) {
    handles_are_bypassed = true;
    if (recording)
      note_gap(MPIDBG_GAP_HANDLE_CALLS);
  }
  return id != CALL_NONE && id < FIRST_LIGHT_CALL;
}

static bool is_binding_name(const char *name) {
  return !strncasecmp(name + (name[0] == 'p'), "mpi_", strlen("mpi_")) ||
         !strncmp(name, "_ZN3MPI", strlen("_ZN3MPI"));
}

/* `root` is the library that was opened with RTLD_DEEPBIND, or NULL. */
static bool is_bypassing(struct import import, void *root) {
  if (is_mpi_name(import.name) && !strpbrk(import.name, "abcdefghijklmnopqrstuvwxyz"))
    return binding_is_deep; /* a Fortran name in capitals */
  if (is_mpi_name(import.name))
    return root && base_of(import.target) != base_of(bypasser) && leads_past_us(root, import.name);
  return binding_is_deep && is_binding_name(import.name);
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

struct object_walk {
  size_t count, wanted;
  struct dl_phdr_info object;
};

static int count_up_to_wanted(struct dl_phdr_info *object, size_t size, void *context) {
  struct object_walk *walk = context;
  memcpy(&walk->object, object, MIN(size, sizeof *object));
  return ++walk->count == walk->wanted;
}

/* One at a time, since the loader must not be called from within the iteration. */
static struct object_walk walk_up_to(size_t wanted) {
  struct object_walk walk = {.wanted = wanted};
  dl_iterate_phdr(count_up_to_wanted, &walk);
  return walk;
}

/* The newest libraries are the last of the list, and the one that was asked for is their first. */
static void look_at_newest(size_t fresh, size_t all) {
  const char *path = walk_up_to(all - fresh + 1).object.dlpi_name;
  void *root = opening.is_deep ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  for (size_t place = all - fresh + 1; place <= all; place++) {
    struct dl_phdr_info object = walk_up_to(place).object;
    binding_is_deep |= is_binding(&object, root);
    if (root)
      fenced_redirect_library(&object, root);
  }
  for (size_t place = all - fresh + 1; place <= all; place++) {
    struct dl_phdr_info object = walk_up_to(place).object;
    if (is_binding(&object, root) || defines(&object, root, "PMPI_Init") ||
        !imports_any(&object, is_bypassing, root))
      continue;
    if (imports_any(&object, is_bypassing_start, root))
      note_start(object.dlpi_name);
    note_bypass(object.dlpi_name,
                root ? "opened with RTLD_DEEPBIND" : "through bindings opened with RTLD_DEEPBIND");
  }
  if (root)
    NEXT(dlclose)(root);
}

void bypassed_calls_look(void) {
  if (!was_deep)
    return;
  int saved_errno = errno;
  /* A deep library opens others past our dlopen(), and may well ask the same for them. */
  opening.is_deep |= !opening.is_pending;
  opening.is_pending = false;
  struct object_walk now = walk_up_to(SIZE_MAX);
  size_t fresh = now.object.dlpi_adds - atomic_exchange(&looked_at, now.object.dlpi_adds);
  if (fresh && fresh < now.count && !self.call && !self.locked &&
      (opening.is_deep || binding_is_deep)) {
    look_at_newest(fresh, now.count);
    dlerror();
  }
  errno = saved_errno;
}

void bypassed_calls_before_dlopen(int flags) {
  if (flags & RTLD_NOLOAD || !(was_deep || flags & RTLD_DEEPBIND))
    return;
  if (was_deep && opening.is_pending)
    bypassed_calls_look();
  looked_at = walk_up_to(1).object.dlpi_adds;
  opening.is_deep = flags & RTLD_DEEPBIND;
  opening.is_pending = was_deep = true;
  bypass_note_deep_library();
}

void bypassed_calls_before_dlmopen(Lmid_t space, int flags) {
  if (space == LM_ID_BASE)
    bypassed_calls_before_dlopen(flags);
  opening.is_apart = space != LM_ID_BASE;
}

static RARE void look_at_symbol(void *library, const char *name, const void *caller) {
  if (opening.is_pending)
    bypassed_calls_look();
  Dl_info found;
  if (opening.is_apart && base_of(dlsym(library, "PMPI_Init")) &&
      dlsym(library, "PMPI_Init") != dlsym(RTLD_NEXT, "PMPI_Init") &&
      dladdr(dlsym(library, name), &found)) {
    note_start(found.dli_fname);
    note_bypass(found.dli_fname, "opened with dlmopen");
  } else if (leads_past_us(library, name) && dladdr(caller, &found) &&
             base_of(caller) != base_of(bypasser)) {
    if (starts_mpi(name))
      note_start(found.dli_fname);
    else
      note_bypass(found.dli_fname, "looked up with dlsym");
  }
  opening.is_apart = false;
}

void bypassed_calls_before_dlsym(void *library, const char *name, const void *caller) {
  if (opening.is_pending || opening.is_apart || is_mpi_name(name))
    look_at_symbol(library, name, caller);
}
