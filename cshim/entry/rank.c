#include "entry/rank.h"

#include "base/environment.h"
#include "base/job.h"
#include "base/launcher.h"
#include "base/options.h"
#include "base/process.h"
#include "base/unchecked_programs.h"
#include "base/words.h"
#include "calls.h"
#include "comms/comm.h"
#include "crash/crash.h"
#include "entry/libc_allocator.h"
#include "heap/allocator.h"
#include "heap/fenced_allocator.h"
#include "mpi/bypassed_calls.h"
#include "mpi/calling_thread.h"
#include "mpi/object.h"
#include "mpi/session.h"
#include "numbers/setup.h"
#include "order/log.h"
#include "record/active_buffers.h"
#include "record/allocations.h"
#include "record/buffer.h"
#include "record/counter.h"
#include "record/observation.h"
#include "record/request.h"
#include "stack/module.h"
#include "stack/python.h"
#include "stack/site.h"
#include "trace/setup.h"
#include "types/datatype.h"
#include "watch/debugger.h"
#include "watch/python_trace.h"
#include "watch/setup.h"
#include "watch/watch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int no_mpi(void) { return MPI_ERR_OTHER; }

void *rank_resolve(void **slot, const char *name) {
  void *next = binding_next(name);
  if (!next)
    return no_mpi; /* a weak reference found us, in a process without MPI */
  __atomic_store_n(slot, next, __ATOMIC_RELAXED);
  return next;
}

static uint32_t store_text(const char *text) { return words_store_text(text, strlen(text), 0); }

static void describe_process(void) {
  char text[512] = "";
  header->level = level;
  plans_are_on = !option_is_set(OPTION_NO_PLANS);
  header->sync_sends = sync_sends = option_is_set(OPTION_SYNC_SENDS);
  steering_publish();
  header->pid = getpid();
  header->start_time = process_start_time(getpid());
  header->rank = launcher_rank();
  header->call_names = store_text(CALL_NAMES);
  launcher_world_name(text, sizeof text);
  header->world = store_text(text);
  gethostname(text, sizeof text - 1);
  header->host = store_text(text);
  header->constants = (struct mpidbg_constants){
      .request_null = HANDLE_KEY(mpi.request_null),
      .comm_null = HANDLE_KEY(mpi.comm_null),
      .datatype_null = HANDLE_KEY(mpi.datatype_null),
      .in_place = (uintptr_t)MPI_IN_PLACE,
      .any_source = MPI_ANY_SOURCE,
      .any_tag = MPI_ANY_TAG,
      .proc_null = MPI_PROC_NULL,
      .root = MPI_ROOT,
  };
}

static void describe_library(void) {
  /* Room for a library with a larger limit than this mpi.h has. */
  static char version[MPI_MAX_LIBRARY_VERSION_STRING + 8192];
  int length = 0;
  mpi.Get_library_version(version, &length);
  header->library = words_store_text(version, strlen(version), 0);
  if (binding_is_newer())
    note_gap(MPIDBG_GAP_NEWER_MPI);
}

static void stand_aside(void) {
  recording = false;
  watch_abandon();
}

static bool open_state(const char *directory) {
  if (!binding_init()) {
    unchecked_notice("mismatch", binding_library() ? binding_library() : "a stub library");
    return false;
  }
  int error = state_file_open(directory);
  if (error)
    unchecked_notice("storage", strerror(error));
  return !error;
}

static void fill_state(enum mpidbg_start place) {
  level = job_level();
  allocation_hook_init();
  lock_init();
  words_init();
  describe_process();
  describe_library();
  environment_keep();
  observations_init();
  modules_init();
  sites_init();
  calling_threads_init();
  objects_init();
  counters_init();
  comms_init();
  datatypes_init();
  buffers_init();
  claims_init();
  requests_init();
  log_init();
  python_init();
  python_trace_init();
  allocations_publish();
  numbers_init();
  watch_init();
  bypassed_calls_init();
  if (level >= MPIDBG_LEVEL_CHECK && !heap_is_visible())
    note_gap(MPIDBG_GAP_ALLOCATOR);
  else if (level >= MPIDBG_LEVEL_CHECK && !heap_sees_delete())
    note_gap(MPIDBG_GAP_DELETE);
  if (blocks_were_dropped())
    note_gap(MPIDBG_GAP_HEAP);
  /* Under Yama, gdb may only attach to what says so. Open MPI says the same for its own copies. */
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  /* A child shares the mapping, and must not write to it. */
  pthread_atfork(NULL, NULL, stand_aside);
  crash_observe(ENDING_SIGNALS);
  state_file_publish();
  if (option_is_set(OPTION_HELD_START))
    debugger_hold_start(place);
  recording = true;
}

static void prepare(enum mpidbg_start place) {
  static atomic_flag tried = ATOMIC_FLAG_INIT;
  const char *directory = atomic_flag_test_and_set(&tried) ? NULL : job_directory();
  if (!directory)
    return;
  fenced_overlook_thread(true);
  if (open_state(directory))
    fill_state(place);
  fenced_overlook_thread(false);
}

/* A program that loads MPI later, as Python does, is held on entering MPI_Init instead. */
__attribute__((constructor)) static void prepare_before_main(void) {
  const char *starter = option_value(OPTION_HELD_START);
  if (starter && (launcher_rank() >= 0 || getppid() == strtol(starter, NULL, 10)) &&
      binding_library())
    prepare(MPIDBG_START_MAIN);
}

void rank_prepare_opening(bool opens_world) {
  prepare(MPIDBG_START_INIT);
  if (mpidbg_state && header->phase == MPIDBG_PHASE_FINALIZED && header->pid == getpid() &&
      !(opens_world && session_world_is_over())) {
    header->phase = MPIDBG_PHASE_STARTING;
    recording = true;
  }
}

void rank_prepare_early(void) {
#ifndef HAVE_MPI_Session_init
  static atomic_flag tried = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&tried) || binding_next("PMPI_Session_init"))
    return; /* it may have a session that we know nothing of */
#endif
  prepare(MPIDBG_START_INIT);
}

__attribute__((destructor)) static void note_exit(void) {
  if (mpidbg_state && header->pid == getpid())
    header->exited = true;
}
