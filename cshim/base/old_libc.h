/* Comes before every source of the shim, which has to load under glibc 2.17 and musl. See
 * build/libc_stubs.py. */
#ifndef MPIDBG_BASE_OLD_LIBC_H
#define MPIDBG_BASE_OLD_LIBC_H

#include <features.h>
#include <gnu/libc-version.h>

/* From glibc 2.38 on, these turn strtol(), sscanf() and their kin into new symbols. */
#undef __GLIBC_USE_C2X_STRTOL
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#define __GLIBC_USE_C23_STRTOL 0

/* Only its address is taken, which is null under musl. */
#pragma weak gnu_get_libc_version

#endif
