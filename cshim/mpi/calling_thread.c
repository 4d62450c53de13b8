#include "mpi/calling_thread.h"

#include "base/lock.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/state_file.h"
#include "heap/region.h"
#include "mpi/events.h"
#include "stack/site_cache.h"

#include <pthread.h>
#include <unistd.h>

bool threads_are_limited;

static struct pool threads;
static pthread_key_t thread_end;

static void release_thread(void *unused) {
  (void)unused;
  bool paused = false;
  if (recording)
    on_shim_entered(&paused);
  if (recording) {
    self.record->tid = 0;
    state_lock();
    on_thread_ended();
    if (self.index)
      pool_give(&threads, self.index);
    state_unlock();
  }
  if (!self.index)
    memory_release(self.record, sizeof *self.record);
  self.record = NULL;
  self.idle_trace = NULL;
  self.index = 0;
  site_cache_release();
  scratch_release(&self.call_buffers);
  scratch_release(&self.awaited);
  on_shim_left(paused);
}

void calling_threads_init(void) {
  pool_init(&threads, MPIDBG_TABLE_THREADS, sizeof(struct mpidbg_thread), sizeof(uint32_t),
            MOST_THREADS);
  pthread_key_create(&thread_end, release_thread);
}

struct mpidbg_thread *calling_thread_at(uint32_t index) {
  return (struct mpidbg_thread *)threads.records + index;
}

bool calling_thread_adopt(void) {
  state_lock();
  self.index = pool_take(&threads);
  on_thread_adopted();
  state_unlock();
  if (self.index) {
    self.record = calling_thread_at(self.index);
  } else {
    note_gap(MPIDBG_GAP_THREADS);
    if (!(self.record = memory_allocate(sizeof *self.record)))
      return false;
  }
  region_find_stack();
  self.record->calls = self.record->awaits_list = 0;
  self.record->tid = process_thread_id();
  pthread_setspecific(thread_end, &self);
  return true;
}
