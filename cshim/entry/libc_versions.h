/* Some of libc's functions have names that another library may well use for something else, such as
 * a variable `signal`. Our wrapper must then get only the calls that were linked against libc's. */
#ifndef MPIDBG_ENTRY_LIBC_VERSIONS_H
#define MPIDBG_ENTRY_LIBC_VERSIONS_H

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

/* The version has to be in the list of build/compiler.py. */
#define EXPORT_AS(wrapper, name, version) __asm__(".symver " #wrapper ", " #name "@" version)

#endif
