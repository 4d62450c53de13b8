#include "mpi/session.h"

#include "base/lock.h"
#include "base/memory.h"
#include "base/state_file.h"

static atomic_bool has_world, world_is_over;
static atomic_uint count;

bool session_has_world(void) { return has_world; }

unsigned session_count(void) { return count; }

/* Each has a thread level of its own, and threads may use two of them at once. */
static void note_thread_level(bool is_multiple) {
  header->thread_multiple |= is_multiple || has_world + count > 1;
}

int session_open_world(void) {
  int thread_level = MPI_THREAD_SINGLE;
  mpi.Query_thread(&thread_level);
  has_world = true;
  note_thread_level(thread_level == MPI_THREAD_MULTIPLE);
  return thread_level;
}

void session_close_world(void) {
  has_world = false;
  world_is_over = true;
}

bool session_world_is_over(void) { return world_is_over; }

#ifdef HAVE_MPI_Session_init
static struct scratch sessions;

static int thread_level_of(MPI_Session session) {
  MPI_Info info;
  if (mpi.Session_get_info(session, &info) != MPI_SUCCESS)
    return MPI_THREAD_MULTIPLE;
  char level_name[32] = "";
  int length = sizeof level_name, found = 0;
  mpi.Info_get_string(info, "thread_level", &length, level_name, &found);
  mpi.Info_free(&info);
  if (!found || strcmp(level_name, "MPI_THREAD_MULTIPLE") == 0)
    return MPI_THREAD_MULTIPLE;
  if (strcmp(level_name, "MPI_THREAD_SERIALIZED") == 0)
    return MPI_THREAD_SERIALIZED;
  return strcmp(level_name, "MPI_THREAD_FUNNELED") == 0 ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE;
}

int session_open(MPI_Session session) {
  int thread_level = thread_level_of(session);
  state_lock();
  if (scratch_reserve(&sessions, (count + 1) * sizeof(MPI_Session)))
    ((MPI_Session *)sessions.data)[count++] = session;
  note_thread_level(thread_level == MPI_THREAD_MULTIPLE);
  state_unlock();
  return thread_level;
}

void session_close(MPI_Session session) {
  state_lock();
  MPI_Session *open = sessions.data;
  for (unsigned i = 0; i < count; i++)
    if (open[i] == session)
      open[i] = open[--count];
  state_unlock();
}
#endif

MPI_Group session_world_group(void) {
  MPI_Group group = mpi.group_null;
  if (has_world)
    mpi.Comm_group(mpi.comm_world, &group);
#ifdef HAVE_MPI_Session_init
  state_lock();
  bool asks_session = !has_world && count;
  MPI_Session session = asks_session ? *(MPI_Session *)sessions.data : (MPI_Session){0};
  state_unlock();
  if (asks_session)
    mpi.Group_from_session_pset(session, "mpi://WORLD", &group);
#endif
  return group;
}
