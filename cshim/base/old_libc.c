/* What the shim and its unwinder call, and glibc 2.17 or musl lacks. None of this is exported. */
#include "base/next_symbol.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int fstatat(int folder, const char *path, struct stat *status, int flags) {
  return (int)syscall(SYS_newfstatat, folder, path, status, flags);
}

int stat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, path, status, 0); }

int lstat(const char *path, struct stat *status) {
  return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int fstat(int fd, struct stat *status) { return (int)syscall(SYS_fstat, fd, status); }

static int (*set_key)(int, unsigned);

int pkey_alloc(unsigned flags, unsigned rights) {
  int (*next)(unsigned, unsigned) = next_symbol("pkey_alloc");
  set_key = next_symbol("pkey_set");
  return next && set_key ? next(flags, rights) : -1;
}

int pkey_set(int key, unsigned rights) { return set_key(key, rights); }

int dladdr1(const void *address, Dl_info *found, void **more, int flags) {
  __typeof__(&dladdr1) next = next_symbol("dladdr1");
  return next ? next(address, found, more, flags) : 0;
}

int fcloseall(void) {
  __typeof__(&fcloseall) next = next_symbol("fcloseall");
  return next ? next() : fflush(NULL);
}

int on_exit(void (*function)(int, void *), void *argument) {
  __typeof__(&on_exit) next = next_symbol("on_exit");
  return next ? next(function, argument) : -1;
}

int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  /* musl's takes only the first three. The last is the library, and we are never unloaded. */
  int (*next)(void (*)(void), void (*)(void), void (*)(void), void *) =
      next_symbol("__register_atfork");
  if (!next)
    next = next_symbol("pthread_atfork");
  return next ? next(before, in_parent, in_child, NULL) : ENOSYS;
}

#ifdef DLFO_EH_SEGMENT_TYPE
static __typeof__(&_dl_find_object) find_object;

/* Now, as it is called from signal handlers. */
__attribute__((constructor(101))) static void prefer_the_loaders(void) {
  find_object = next_symbol("_dl_find_object");
}

struct search {
  uintptr_t address;
  struct dl_find_object *result;
};

static int describe_if_around(struct dl_phdr_info *object, size_t size, void *context) {
  const struct search *search = context;
  uintptr_t low = UINTPTR_MAX;
  uintptr_t high = 0;
  uintptr_t frames = 0;
  (void)size;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *part = &object->dlpi_phdr[i];
    uintptr_t start = object->dlpi_addr + part->p_vaddr;
    if (part->p_type == DLFO_EH_SEGMENT_TYPE)
      frames = start;
    if (part->p_type == PT_LOAD) {
      low = MIN(low, start);
      high = MAX(high, start + part->p_memsz);
    }
  }
  if (search->address < low || search->address >= high)
    return 0;
  *search->result = (struct dl_find_object){
      .dlfo_map_start = (void *)low, .dlfo_map_end = (void *)high, .dlfo_eh_frame = (void *)frames};
  return 1;
}

int _dl_find_object(void *address, struct dl_find_object *result) {
  if (find_object)
    return find_object(address, result);
  return dl_iterate_phdr(describe_if_around, &(struct search){(uintptr_t)address, result}) ? 0 : -1;
}
#endif
