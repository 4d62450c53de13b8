#include "mpi/invocation.h"

#include "mpi/events.h"
#include "stack/python.h"
#include "stack/site.h"
#include "stack/site_cache.h"

THREAD_LOCAL struct light_call light_call;

static unsigned outer_light_call(const struct call *call) {
  if (light_call.call && !call_is_within(call, light_call.call))
    light_call = (struct light_call){0};
  return light_call.id;
}

unsigned invocation_outer(const struct call *call) {
  return self.call && call_is_nested(call) ? self.call->record->call : outer_light_call(call);
}

static uint32_t find_site(const struct call *call) {
  if (!self.record) /* nothing would release its cache */
    return site_here(call->pc);
  self.idle_trace = NULL;
  uint32_t site = site_cache_trace(call->pc, (uintptr_t)call)->site;
  return python_present ? site_with_python(site) : site;
}

uint32_t invocation_site(struct invocation *invocation) {
  if (invocation->call->record)
    return invocation->call->record->site;
  if (!invocation->site) {
    state_unlock();
    invocation->site = find_site(invocation->call);
    state_lock();
  }
  return invocation->site;
}

void invocation_check(struct invocation *invocation) {
  if (level < MPIDBG_LEVEL_CHECK)
    return;
  invocation->is_nested = UNLIKELY(light_call.call) && outer_light_call(invocation->call);
  on_arguments(invocation);
}
