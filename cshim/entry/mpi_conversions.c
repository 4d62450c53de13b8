/* Where a Fortran handle is an index into a table, a freed one reaches the C call as a null
 * pointer. So these note the index, once any handle of their kind has been freed. */
#include "entry/rank.h"
#include "record/handles.h"

typedef uintptr_t converter(uintptr_t fortran);

static __attribute__((noinline)) uintptr_t convert(uintptr_t fortran, struct entry *entry,
                                                   enum mpidbg_handle_kind kind) {
  converter *next = entry->next ? entry->next : rank_resolve(&entry->next, entry->name);
  uintptr_t handle = next(fortran);
  if (UNLIKELY(!handle))
    unconverted_handles[kind] = (int)fortran;
  return handle;
}

#define CONVERSION_AS(symbol, kind)                                                                \
  EXPORT converter entry_##symbol __asm__(#symbol);                                                \
  uintptr_t entry_##symbol(uintptr_t fortran) {                                                    \
    static struct entry entry = {NULL, #symbol};                                                   \
    if (LIKELY(entry.next && !freed_handles[MPIDBG_HANDLE_##kind]))                                \
      return ((converter *)entry.next)(fortran);                                                   \
    return convert(fortran, &entry, MPIDBG_HANDLE_##kind);                                         \
  }
#define CONVERSION(Kind, kind)                                                                     \
  CONVERSION_AS(MPI_##Kind##_f2c, kind) CONVERSION_AS(PMPI_##Kind##_f2c, kind)

CONVERSION(File, FILE)
#ifdef OPEN_MPI
CONVERSION(Comm, COMM)
CONVERSION(Group, GROUP)
CONVERSION(Type, DATATYPE)
CONVERSION(Op, OP)
CONVERSION(Info, INFO)
CONVERSION(Win, WINDOW)
CONVERSION(Request, REQUEST)
#endif
