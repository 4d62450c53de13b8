/* The shim's only signal handler. It offers each signal to the clients that have asked for it (see
 * clients.h). If none claims it, it does what the kernel would have done without the shim.
 *
 * The program sees its own actions, masks and signal stacks as it set them.
 */
#ifndef MPIDBG_SIGNALS_DISPATCHER_H
#define MPIDBG_SIGNALS_DISPATCHER_H

#include "signals/clients.h"

/* For signals that the client causes itself. It gets them whatever action the program sets. */
void dispatcher_intercept(enum signal_client_id id, uint64_t signals);

/* For signals that the client must hear of before they end the process. Calling it again takes them
 * back from a library that went past our sigaction(). */
void dispatcher_observe(enum signal_client_id id, uint64_t signals);

#endif
