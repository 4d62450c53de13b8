/* Tallies of what this rank has sent, received and joined, for readers to hold against the other
 * ranks' (see struct mpidbg_tally). Callers hold the lock, unless it says otherwise. */
#ifndef MPIDBG_LEDGER_H
#define MPIDBG_LEDGER_H

#include "binding.h"
#include "call.h"

void ledger_init(void);

/* Whether a new communicator has to share its tallies with others. */
bool ledger_is_crowded(void);

/* Before MPI sees the message, since the call may never return. Fills in the ordinal. */
void ledger_send(struct mpidbg_arguments *arguments, uint32_t site, unsigned call);
void ledger_take_back_send(const struct mpidbg_arguments *arguments);

/* `posted` orders the receives by when they were posted; 0 means just now. */
void ledger_receive(const struct mpidbg_arguments *arguments, uint32_t site, unsigned call,
                    uint64_t posted, const MPI_Status *status, bool whole);

/* The same for a blocking call. Takes the lock itself. */
void ledger_received(const struct call *call, const MPI_Status *status);

/* A receive whose end the program will not learn. */
void ledger_lose_receive(const struct mpidbg_arguments *arguments, uint32_t site, unsigned call);

void ledger_collective(struct call *call);

/* Something happened on the communicator that the tallies do not show. */
void ledger_doubt(uint32_t comm, enum mpidbg_tally_kind kind);

/* For calls that only some members make: the tally of one kind and world rank, or NULL. */
struct mpidbg_tally *ledger_peer_tally(const struct call *call, enum mpidbg_tally_kind kind,
                                       int world_rank);

/* Without the lock: a call that communicates was made within another. */
void ledger_note_nested(const struct call *call, unsigned id, uint64_t comm_key,
                        enum mpidbg_tally_kind doubt);

#endif
