#include "entry/mpi_fatal_errors.h"

#include "comms/comm.h"
#include "entry/mpi_endings.h"
#include "wrappers.h"

#include <stdarg.h>

static MPI_Errhandler for_comms, for_windows;
static MPI_Errhandler by_default; /* for communicators whose handler the program has never set */
static bool standing_in;

#ifdef OPEN_MPI
/* Open MPI's own handler is a function, and prints the name of the call that comes with `more`. */
#define HAND_OVER(kind, object, code, more)                                                        \
  do {                                                                                             \
    void (*fatal)(void *, int *, ...) =                                                            \
        binding_next("ompi_mpi_errors_are_fatal_" #kind "_handler");                               \
    if (fatal)                                                                                     \
      fatal(object, code, va_arg(more, const char *), NULL);                                       \
  } while (0)
#else
/* With threads, MPICH 4.0 runs a handler inside its lock, and asserts if that calls MPI. So the
 * error is raised again as one that no handler may see, by the functions that it exports for ROMIO.
 */
static void abort_inside_lock(int code) {
  int (*make_code)(int, int, const char *, int, int, const char *, const char *, ...) =
      binding_next("MPIR_Err_create_code");
  int (*raise_error)(void *, const char *, int) = binding_next("MPIR_Err_return_comm");
  if (!make_code || !raise_error || !header->thread_multiple)
    return;
  /* A code that is made from this one is the same again, which would come back to us for ever. */
  bool in_status = code == MPI_ERR_IN_STATUS;
  raise_error(NULL, "MPI",
              make_code(in_status ? MPI_SUCCESS : code, true, "MPI", 0, MPI_ERR_OTHER,
                        in_status ? "**instatus" : "**fail", NULL));
}
#define HAND_OVER(kind, object, code, more) abort_inside_lock(*(code))
#endif

static void end_of_comm_error(MPI_Comm *comm, int *code, va_list more) {
  (void)more;
  HAND_OVER(comm, comm, code, more);
  mpi.Comm_set_errhandler(*comm, mpi.errors_are_fatal);
  mpi.Comm_call_errhandler(*comm, *code);
}

static void on_comm_error(MPI_Comm *comm, int *code, ...) {
  va_list more;
  va_start(more, code);
  ending_note_fatal(*code, __builtin_return_address(0));
  end_of_comm_error(comm, code, more);
  va_end(more);
}

/* In MPICH, an object whose handler was never set has none, and uses what MPI_COMM_SELF has at the
 * time, or else MPI_COMM_WORLD. So only the latter gets ours, and those that inherit it from there
 * have to be sent back. */
#ifdef MPICH_FAMILY
enum { FALLS_BACK = true };
#else
enum { FALLS_BACK = false };
#endif

static struct fallback {
  bool is_set;
  MPI_Errhandler handler;
} of_self, of_world;

static const struct fallback *fallback(void) { return of_self.is_set ? &of_self : &of_world; }

static bool falls_back_on_return(void) {
  return FALLS_BACK && fallback()->is_set && fallback()->handler == mpi.errors_return;
}

/* A handler cannot pass for MPI_ERRORS_RETURN, since MPICH 5 takes its return for success. So those
 * communicators get the real one for the time being. With threads, one of them may be freed under
 * our hands, so they keep what the standard gives them. */
static void follow_fallback(void) {
  bool returns = falls_back_on_return();
  if (!standing_in || (header->thread_multiple && header->tables[MPIDBG_TABLE_THREADS].used > 2))
    return;
  for (uint32_t index = 1; index < comm_pool.table->used; index++) {
    const struct mpidbg_comm *record = comm_at(index);
    bool *is_lent = &comm_private(index)->returns_for_now;
    MPI_Comm comm = (MPI_Comm)record->handle;
    MPI_Errhandler present = mpi.errors_are_fatal;
    if ((record->kind != MPIDBG_COMM_INTRA && record->kind != MPIDBG_COMM_INTER) || record->freed ||
        comm == mpi.comm_world || *is_lent == returns)
      continue;
    mpi.Comm_get_errhandler(comm, &present);
    if (present == (returns ? by_default : mpi.errors_return)) {
      mpi.Comm_set_errhandler(comm, returns ? mpi.errors_return : by_default);
      *is_lent = returns;
    }
    mpi.Errhandler_free(&present);
  }
}

/* Whether follow_fallback() has given it MPI_ERRORS_RETURN. It keeps that only if `stays`. */
static bool returns_for_now(MPI_Comm comm, bool stays) {
  if (!FALLS_BACK || self.locked)
    return false;
  state_lock();
  uint32_t index = comm_find(COMM_KEY(comm));
  bool returns = index && comm_private(index)->returns_for_now;
  if (returns)
    comm_private(index)->returns_for_now = stays;
  state_unlock();
  return returns;
}

static void on_default_error(MPI_Comm *comm, int *code, ...) {
  if (FALLS_BACK && *comm != mpi.comm_world && fallback()->is_set &&
      fallback()->handler != mpi.errors_are_fatal && !falls_back_on_return()) {
    mpi.Comm_call_errhandler(of_self.is_set ? mpi.comm_self : mpi.comm_world, *code);
    return;
  }
  va_list more;
  va_start(more, code);
  ending_note_fatal(*code, __builtin_return_address(0));
  end_of_comm_error(comm, code, more);
  va_end(more);
}

static void on_window_error(MPI_Win *window, int *code, ...) {
  va_list more;
  va_start(more, code);
  ending_note_fatal(*code, __builtin_return_address(0));
  HAND_OVER(win, window, code, more);
  va_end(more);
  mpi.Win_set_errhandler(*window, mpi.errors_are_fatal);
  mpi.Win_call_errhandler(*window, *code);
}

void fatal_init(void) {
  standing_in = mpi.Comm_create_errhandler(on_comm_error, &for_comms) == MPI_SUCCESS &&
                mpi.Comm_create_errhandler(on_default_error, &by_default) == MPI_SUCCESS &&
                mpi.Win_create_errhandler(on_window_error, &for_windows) == MPI_SUCCESS;
}

static void adopt(MPI_Comm comm, MPI_Errhandler ours) {
  MPI_Errhandler present = mpi.errors_are_fatal;
  if (!standing_in || comm == mpi.comm_null)
    return;
  mpi.Comm_get_errhandler(comm, &present); /* the launcher may have chosen another */
  if (present == mpi.errors_are_fatal)
    mpi.Comm_set_errhandler(comm, ours);
  mpi.Errhandler_free(&present);
}

void fatal_adopt_predefined(void) {
  adopt(mpi.comm_world, by_default);
  if (!FALLS_BACK)
    adopt(mpi.comm_self, by_default);
}

void fatal_adopt_comm(MPI_Comm comm) { adopt(comm, for_comms); }

void fatal_adopt_window(MPI_Win window) {
  if (standing_in && !FALLS_BACK)
    mpi.Win_set_errhandler(window, for_windows);
}

void fatal_deinit(void) {
  if (standing_in) {
    standing_in = false;
    mpi.Errhandler_free(&(MPI_Errhandler){for_comms});
    mpi.Errhandler_free(&(MPI_Errhandler){by_default});
    mpi.Errhandler_free(&(MPI_Errhandler){for_windows});
  }
}

static MPI_Errhandler instead_of(MPI_Errhandler handler, MPI_Errhandler ours) {
  return standing_in && handler == mpi.errors_are_fatal ? ours : handler;
}

WRAPPER(Comm_set_errhandler, comm, handler) {
  int result = REAL(call, Comm_set_errhandler)(comm, instead_of(handler, for_comms));
  bool is_ours = standing_in && handler == for_comms; /* as another tool passes it on */
  if (result != MPI_SUCCESS || !FALLS_BACK)
    return result;
  returns_for_now(comm, false);
  if (comm == mpi.comm_self || comm == mpi.comm_world) {
    bool returned = falls_back_on_return();
    *(comm == mpi.comm_self ? &of_self : &of_world) =
        (struct fallback){true, is_ours ? mpi.errors_are_fatal : handler};
    if (returned != falls_back_on_return())
      follow_fallback();
  }
  return result;
}

WRAPPER(Win_set_errhandler, window, handler) {
  return REAL(call, Win_set_errhandler)(window, instead_of(handler, for_windows));
}

/* The program will free what it gets, so the reference has to be a real one. */
#define DISGUISE(Kind, object, handler)                                                            \
  do {                                                                                             \
    MPI_Errhandler ours = *(handler);                                                              \
    mpi.Kind##_set_errhandler(object, mpi.errors_are_fatal);                                       \
    mpi.Kind##_get_errhandler(object, handler);                                                    \
    mpi.Kind##_set_errhandler(object, ours);                                                       \
    mpi.Errhandler_free(&ours);                                                                    \
  } while (0)

WRAPPER(Comm_get_errhandler, comm, handler) {
  int result = REAL(call, Comm_get_errhandler)(comm, handler);
  if (result == MPI_SUCCESS && standing_in && (*handler == for_comms || *handler == by_default))
    DISGUISE(Comm, comm, handler);
  else if (result == MPI_SUCCESS && returns_for_now(comm, true))
    *handler = mpi.errors_are_fatal; /* MPICH counts no references to either */
  return result;
}

WRAPPER(Win_get_errhandler, window, handler) {
  int result = REAL(call, Win_get_errhandler)(window, handler);
  if (result == MPI_SUCCESS && standing_in && *handler == for_windows)
    DISGUISE(Win, window, handler);
  return result;
}
