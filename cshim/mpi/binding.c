#include "mpi/binding.h"

#include "stack/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

struct mpi mpi;

static void *library;

struct nth_object {
  int remaining;
  char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *object, size_t size, void *context) {
  struct nth_object *search = context;
  (void)size;
  if (search->remaining--)
    return 0;
  snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
  return 1;
}

static bool is_ours(const void *symbol) {
  Dl_info theirs;
  Dl_info ours;
  return dladdr(symbol, &theirs) && dladdr(&mpi, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

/* RTLD_NEXT does not see what was loaded with RTLD_LOCAL. */
static void *search_private_objects(const char *name) {
  for (int position = 1;; position++) {
    struct nth_object search = {.remaining = position};
    /* One at a time, since dlopen() must not be called from within the iteration. */
    if (!dl_iterate_phdr(copy_nth_path, &search))
      return NULL;
    void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = object ? dlsym(object, name) : NULL;
    if (symbol && !is_ours(symbol))
      return symbol; /* the object stays open, so the address stays good */
    if (object)
      dlclose(object);
  }
}

void *binding_next(const char *name) {
  void *symbol = dlsym(RTLD_NEXT, name);
  if (!symbol) {
    symbol = search_private_objects(name);
    dlerror(); /* our failed look-ups are not the program's */
  }
  return symbol;
}

static void *open_library_at(const void *address) {
  Dl_info found;
  return address && dladdr(address, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                                            : NULL;
}

void *binding_in_scope_of(const void *address, const char *name) {
  void *object = open_library_at(address);
  void *symbol = object ? dlsym(object, name) : NULL;
  if (symbol && is_ours(symbol))
    symbol = NULL;
  open_library_at(symbol); /* it stays open, so the address stays good */
  if (object)
    dlclose(object);
  dlerror();
  return symbol;
}

const char *binding_library(void) {
  /* By a call that tools and serial stub libraries do not define. */
  Dl_info found;
  void *symbol = binding_next("PMPI_Type_get_true_extent_x");
  return symbol && dladdr(symbol, &found) ? found.dli_fname : NULL;
}

void *binding_in_library(const char *name) {
  void *symbol = dlsym(library, name);
  if (!symbol)
    dlerror();
  return symbol;
}

#ifdef OPEN_MPI
/* Open MPI's handles are addresses of variables. The program's own copy of one comes first. */
static void *predefined(const char *name) {
  void *symbol = dlsym(RTLD_DEFAULT, name);
  return symbol ? symbol : binding_in_library(name);
}
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)predefined(#global))
#endif

static bool has_our_interface(void) {
  bool is_open_mpi = binding_in_library("ompi_mpi_comm_world") != NULL;
  bool is_mpich = binding_in_library("MPIR_Dup_fn") != NULL;
#if defined(OPEN_MPI)
  return is_open_mpi && !is_mpich;
#elif defined(MPICH)
  return is_mpich && !is_open_mpi;
#elif defined(MPICH_FAMILY)
  return !is_mpich && !is_open_mpi && binding_in_library("MPIR_Err_create_code");
#else
  return !is_open_mpi && !is_mpich;
#endif
}

static void find_handles(void) {
  mpi.comm_world = MPI_COMM_WORLD;
  mpi.comm_self = MPI_COMM_SELF;
  mpi.comm_null = MPI_COMM_NULL;
  mpi.group_null = MPI_GROUP_NULL;
  mpi.group_empty = MPI_GROUP_EMPTY;
  mpi.info_null = MPI_INFO_NULL;
  mpi.errors_are_fatal = MPI_ERRORS_ARE_FATAL;
  mpi.errors_return = MPI_ERRORS_RETURN;
  mpi.request_null = MPI_REQUEST_NULL;
  mpi.message_no_proc = MPI_MESSAGE_NO_PROC;
  mpi.datatype_null = MPI_DATATYPE_NULL;
  mpi.byte = MPI_BYTE;
  mpi.ops[MPIDBG_OP_NONE] = MPI_OP_NULL;
#define OP(name) mpi.ops[MPIDBG_OP_##name] = MPI_##name
  OP(MAX), OP(MIN), OP(SUM), OP(PROD), OP(LAND), OP(BAND), OP(LOR), OP(BOR), OP(LXOR), OP(BXOR);
  OP(MAXLOC), OP(MINLOC), OP(REPLACE), OP(NO_OP);
#undef OP
}

bool binding_init(void) {
  const char *path = binding_library();
  library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!library || !has_our_interface())
    return false;
  bool complete = true;
#define X(name) complete &= (mpi.name = binding_in_library("PMPI_" #name)) != NULL;
  QUERIES(X)
#undef X
  find_handles();
  mpi.code = module_segment(mpi.Comm_rank);
  return complete;
}

bool binding_is_newer(void) {
#ifdef HAVE_MPI_Isendrecv
  return false;
#else
  return binding_in_library("PMPI_Isendrecv") != NULL;
#endif
}

void binding_each_datatype(void (*visit)(MPI_Datatype handle, const char *name, int reals)) {
#define X(name, reals)                                                                             \
  if ((name) && (name) != mpi.datatype_null)                                                       \
    visit(name, #name, reals);
  PREDEFINED_DATATYPES(X)
#undef X
}
