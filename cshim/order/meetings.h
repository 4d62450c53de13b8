/* Logs the messages and collectives that order ranks. Callers hold the lock, and the log is on.
 *
 * A message is known by its ordinal on its channel, so the two sides agree on it wherever their
 * logs begin. Where a rank cannot tell what it has heard, it says so: see MPIDBG_IS_UNSURE. */
#ifndef MPIDBG_ORDER_MEETINGS_H
#define MPIDBG_ORDER_MEETINGS_H

#include "record/request.h"

/* The one action for both sides of a message. Ranks are world ranks. */
static inline struct mpidbg_action meeting_of_two(enum mpidbg_action_kind kind, uint64_t identity,
                                                  int peer, int tag, int64_t ordinal) {
  bool gives = kind == MPIDBG_ACTION_GIVE;
  return (struct mpidbg_action){
      .kind = kind,
      .peer = gives ? peer : header->rank,
      .object = identity,
      .content = (uint64_t)(gives ? header->rank : peer) << 32 | (uint32_t)tag,
      .count = 1,
      .position = ordinal,
  };
}

void meetings_note_send(const struct mpidbg_channel *channel);

/* `posted` is as in struct receipt. */
void meetings_note_receive(const struct mpidbg_arguments *arguments,
                           const struct mpidbg_channel *channel, unsigned call, uint64_t posted);
void meetings_note_probe(const struct call *call);

void meetings_note_call(const struct call *call);
void meetings_note_return(const struct call *call); /* of a collective */

void meetings_note_start(const struct request_private *request);
void meetings_note_end(const struct request_private *request);

/* Also while the log is off. */
void meetings_note_doubt(enum mpidbg_counter_kind kind);

#endif
