#include "signals/clients.h"

static const struct signal_client *_Atomic clients[SIGNAL_CLIENTS];
static _Atomic uint64_t subscriptions[SIGNAL_CLIENTS];

void clients_register(enum signal_client_id id, const struct signal_client *client) {
  clients[id] = client;
}

void clients_subscribe(enum signal_client_id id, uint64_t signals) { subscriptions[id] |= signals; }

bool clients_claim(const siginfo_t *info, ucontext_t *context) {
  for (int id = 0; id < SIGNAL_CLIENTS; id++) {
    const struct signal_client *client = clients[id];
    if (subscriptions[id] & SIGNAL_BIT(info->si_signo) && client && client->claim &&
        client->claim(info, context))
      return true;
  }
  return false;
}

void clients_suspend(struct suspended_clients *suspended) {
  for (int id = 0; id < SIGNAL_CLIENTS; id++) {
    const struct signal_client *client = clients[id];
    if (!client || !client->suspend)
      continue;
    client->suspend(suspended ? &suspended->states[id] : NULL);
    if (suspended)
      suspended->ids |= 1U << id;
  }
}

void clients_resume(const struct suspended_clients *suspended, const ucontext_t *context) {
  for (int id = SIGNAL_CLIENTS; id--;)
    if (suspended->ids & 1U << id && clients[id]->resume)
      clients[id]->resume(&suspended->states[id], context);
}

bool clients_find_fatal(const siginfo_t *info, ucontext_t *context) {
  for (int id = 0; id < SIGNAL_CLIENTS; id++) {
    const struct signal_client *client = clients[id];
    if (client && client->is_fatal && client->is_fatal(info, context))
      return true;
  }
  return false;
}

void clients_notify(enum signal_stage stage, const siginfo_t *info, ucontext_t *context) {
  for (int id = 0; id < SIGNAL_CLIENTS; id++) {
    const struct signal_client *client = clients[id];
    if (client && client->notify)
      client->notify(stage, info, context);
  }
}
