#include "record/epoch_state.h"

#include "base/memory.h"
#include "mpi/events.h"

static struct scratch windows; /* by the index of their record */

static struct window *slot_of(uint32_t comm) { return (struct window *)windows.data + comm; }

struct window *window_at(uint32_t comm) {
  bool is_there = (comm + 1) * sizeof(struct window) <= windows.bytes;
  return is_there && comm && comm_at(comm)->kind == MPIDBG_COMM_WINDOW ? slot_of(comm) : NULL;
}

SUBSCRIBER(epoch_state, on_comm_added)(uint32_t comm) {
  if (level < MPIDBG_LEVEL_CHECK || comm_at(comm)->kind != MPIDBG_COMM_WINDOW)
    return;
  if (scratch_reserve(&windows, (comm + 1) * sizeof(struct window)))
    *slot_of(comm) = (struct window){.is_followed = true};
  else
    note_gap(MPIDBG_GAP_EPOCHS);
}

SUBSCRIBER(epoch_state, on_comm_forgotten)(uint32_t comm) {
  struct window *window = window_at(comm);
  if (window) {
    map_clear(&window->locks);
    map_clear(&window->started);
    *window = (struct window){0};
  }
}

struct step step_of(const struct call *call, int target) {
  return (struct step){call->record->site, call->record->call, target >= 0, target};
}

struct mpidbg_operation operation_of_step(struct step step, uint32_t comm) {
  return (struct mpidbg_operation){
      .call = step.call,
      .site = step.site,
      .arguments = {.comm = step.call ? comm_at(comm)->id : 0,
                    .send = {.peer = step.target, .has = step.has_target ? MPIDBG_HAS_PEER : 0}},
  };
}

struct mpidbg_operation window_idle_flush(const struct mpidbg_request *request) {
  uint32_t comm = id_index(request->arguments.comm);
  const struct window *window = window_at(comm);
  bool is_later = window && request->number <= window->idle_flush_horizon;
  return operation_of_step(is_later ? window->idle_flush : (struct step){0}, comm);
}
