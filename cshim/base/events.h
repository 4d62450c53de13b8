/* Events: how a lower folder tells higher ones of something, without including them.
 *
 * An event is a function that an events.h declares and no source defines. The build finds each
 * SUBSCRIBER() of it, and writes the definition as direct calls to those (see build/events.py). So
 * an event costs nothing once it is inlined, and a new subscriber is added to no list.
 */
#ifndef MPIDBG_BASE_EVENTS_H
#define MPIDBG_BASE_EVENTS_H

/* Starts a definition, whose parameters must be the event's. `module` is the file's name. */
#define SUBSCRIBER(module, event)                                                                  \
  __typeof__(event) module##_##event;                                                              \
  void module##_##event

/* This file's subscribers are called after that module's. Otherwise the order means nothing. */
#define RUNS_AFTER(module) _Static_assert(1, #module)

#endif
