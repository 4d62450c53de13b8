/* Finds the MPI library at run time. The shim is not linked to it, since it is loaded into every
 * process of the job, and mpi4py brings its library in late and privately. */
#ifndef MPIDBG_MPI_BINDING_H
#define MPIDBG_MPI_BINDING_H

#include "base/ranges.h"

#include "mpi_features.h"
#include "mpi_headers.h"

/* The standard ABI does not say whose library will be loaded. We accept only MPICH's kin for it. */
#if defined(MPICH) || (!defined(OPEN_MPI) && MPI_ABI_VERSION > 0)
#define MPICH_FAMILY
#endif

#if defined(MPICH_FAMILY) && !defined(MPICH)
typedef int MPI_Fint; /* which the standard ABI leaves out */
#endif

/* What the shim calls for its own use. It sends no messages, but for the barrier of
 * `--sync-collectives`. */
#define QUERIES(X)                                                                                 \
  X(Barrier)                                                                                       \
  X(Cart_get)                                                                                      \
  X(Cart_shift)                                                                                    \
  X(Cartdim_get)                                                                                   \
  X(Comm_call_errhandler)                                                                          \
  X(Comm_create_errhandler)                                                                        \
  X(Comm_create_keyval)                                                                            \
  X(Comm_free_keyval)                                                                              \
  X(Comm_get_attr)                                                                                 \
  X(Comm_get_errhandler)                                                                           \
  X(Comm_group)                                                                                    \
  X(Comm_rank)                                                                                     \
  X(Comm_remote_group)                                                                             \
  X(Comm_set_attr)                                                                                 \
  X(Comm_set_errhandler)                                                                           \
  X(Comm_size)                                                                                     \
  X(Comm_test_inter)                                                                               \
  X(Dist_graph_neighbors)                                                                          \
  X(Dist_graph_neighbors_count)                                                                    \
  X(Errhandler_free)                                                                               \
  X(Error_class)                                                                                   \
  X(Error_string)                                                                                  \
  X(File_get_position)                                                                             \
  X(Get_elements_x)                                                                                \
  X(Get_library_version)                                                                           \
  X(Graph_neighbors)                                                                               \
  X(Graph_neighbors_count)                                                                         \
  X(Group_free)                                                                                    \
  X(Group_rank)                                                                                    \
  X(Group_size)                                                                                    \
  X(Group_translate_ranks)                                                                         \
  X(Pack)                                                                                          \
  X(Iprobe)                                                                                        \
  X(Query_thread)                                                                                  \
  X(Request_free)                                                                                  \
  X(Request_get_status)                                                                            \
  X(Send_init)                                                                                     \
  X(Test_cancelled)                                                                                \
  X(Topo_test)                                                                                     \
  X(Type_free)                                                                                     \
  X(Type_get_extent_x)                                                                             \
  X(Type_get_true_extent_x)                                                                        \
  X(Type_size_x)                                                                                   \
  X(Win_call_errhandler)                                                                           \
  X(Win_create_errhandler)                                                                         \
  X(Win_get_errhandler)                                                                            \
  X(Win_set_errhandler)                                                                            \
  QUERIES_OF_SESSIONS(X)                                                                           \
  QUERIES_OF_TYPES(X)                                                                              \
  QUERIES_OF_HANDLES(X)

#ifdef HAVE_MPI_Session_init
#define QUERIES_OF_SESSIONS(X)                                                                     \
  X(Group_from_session_pset) X(Info_free) X(Info_get_string) X(Session_get_info)
#else
#define QUERIES_OF_SESSIONS(X)
#endif

/* The older calls are an error on a type from a large-count constructor. */
#ifdef HAVE_MPI_Type_get_contents_c
#define QUERIES_OF_TYPES(X) X(Type_get_contents_c) X(Type_get_envelope_c)
#else
#define QUERIES_OF_TYPES(X) X(Type_get_contents) X(Type_get_envelope)
#endif

/* Where these are macros, the C handle is the Fortran handle. */
#ifdef HAVE_MPI_Comm_c2f
#define QUERIES_OF_HANDLES(X) X(Comm_c2f) X(Type_c2f)
#define FORTRAN_HANDLE(kind, handle) mpi.kind##_c2f(handle)
#else
#define QUERIES_OF_HANDLES(X)
#define FORTRAN_HANDLE(kind, handle) ((int)(handle))
#endif

struct mpi {
#define X(name) __typeof__ (&PMPI_##name)(name);
  QUERIES(X)
#undef X
  struct range code;
  MPI_Comm comm_world, comm_self, comm_null;
  MPI_Group group_null, group_empty;
  MPI_Info info_null;
  MPI_Errhandler errors_are_fatal, errors_return;
  MPI_Request request_null;
  MPI_Message message_no_proc;
  MPI_Datatype datatype_null, byte;
  MPI_Op ops[MPIDBG_OP_USER];
};

#pragma GCC visibility push(hidden)
extern struct mpi mpi;
#pragma GCC visibility pop

/* Handles are integers in some libraries and pointers in others. */
#define HANDLE_KEY(handle)                                                                         \
  (sizeof(handle) == 4 ? (uint64_t)(uint32_t)(uintptr_t)(handle) : (uint64_t)(uintptr_t)(handle))

/* The definition that the program would have called without the shim. */
void *binding_next(const char *name);

/* Its own definition of a name, or NULL. Only after binding_init(). */
void *binding_in_library(const char *name);

/* The definition that the library around this address finds for itself, or NULL. Slow. */
void *binding_in_scope_of(const void *address, const char *name);

/* The file of the MPI library in this process, or NULL. */
const char *binding_library(void);

/* Fills `mpi`. False if the library is not of the kind whose mpi.h the shim was built with. */
bool binding_init(void);

/* Whether the library has calls that this mpi.h lacks, which therefore pass unseen. */
bool binding_is_newer(void);

/* `reals` is how many floating-point numbers it is made of, or 0 if it has anything else. */
void binding_each_datatype(void (*visit)(MPI_Datatype handle, const char *name, int reals));

#endif
