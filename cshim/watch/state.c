#include "watch/state.h"

#include "signals/actions.h"
#include "signals/dispatcher.h"
#include "watch/page_protection.h"
#include "watch/peer_copy.h"

#include <stdlib.h>

struct watch_state watching;

static bool is_set(const char *variable) {
  const char *value = getenv(variable);
  return value && value[0] && !strchr("0nNfF", value[0]);
}

void watch_learn_of_transfers(void) {
  watching.peers_can_force = peer_copy_can_force();
  watching.has_progress_thread = is_set("MPIR_CVAR_ASYNC_PROGRESS") ||
                                 is_set("MPICH_ASYNC_PROGRESS") || is_set("I_MPI_ASYNC_PROGRESS") ||
                                 is_set("OMPI_MCA_btl_tcp_progress_thread");
}

bool watch_start(void) {
  if (!watching.has_started) {
    watching.has_started = true;
    /* The kernel closes all keys for a handler, which could then not even read a send buffer. */
    if (!actions_are_all_relayed()) {
      watching.means &= ~(unsigned)MPIDBG_MEANS_KEYS;
      protection_disable_keys();
    }
    header->watch.means = watching.means;
    dispatcher_intercept(SIGNAL_CLIENT_WATCH, SIGNAL_BIT(SIGSEGV));
    watch_learn_of_transfers();
  }
  return !watching.is_over;
}
