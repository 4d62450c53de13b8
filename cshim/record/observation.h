/* The table of observations (see contract/observations.h), which counts them by kind and pair of
 * sites. Callers hold the lock. A record is whole while its `sequence` is even. Afterwards its
 * count grows, and it may be overwritten with an earlier request's occurrence. */
#ifndef MPIDBG_RECORD_OBSERVATION_H
#define MPIDBG_RECORD_OBSERVATION_H

#include "mpi/call.h"

void observations_init(void);

struct mpidbg_operation operation_of_request(uint32_t request, enum mpidbg_role role);
struct mpidbg_operation operation_of_buffer(uint32_t buffer);
struct mpidbg_operation operation_of_call(const struct call *call, enum mpidbg_role role);

/* An observation about a request's buffer, or about the call's own, for the caller to complete. */
struct mpidbg_observation observation_of_buffer(enum mpidbg_observation_kind kind, uint32_t buffer,
                                                uint32_t site);
struct mpidbg_observation observation_of_call(enum mpidbg_observation_kind kind,
                                              const struct call *call, enum mpidbg_role role);

bool observation_is_first(uint32_t index);
void observation_withdraw(uint32_t index);

/* Each kind has its own share of the table, so that none can crowd out another. */
bool observation_has_room(enum mpidbg_observation_kind kind);

struct mpidbg_observation observation_copy(uint32_t index);

/* Overwrites that record, or adds one if `index` is 0, whatever its sites. Returns its index. */
uint32_t observation_replace(uint32_t index, const struct mpidbg_observation *seen);

/* The site of the observation of that kind under which this one would be counted. False if none. */
bool observation_find_site(enum mpidbg_observation_kind kind, const struct mpidbg_observation *seen,
                           uint32_t *site);

/* These return its index, or 0. A text may be NULL, and is stored only with the first occurrence.
 */
uint32_t observation_report(const struct mpidbg_observation *seen);
uint32_t observation_report_symbol(const struct mpidbg_observation *seen, const char *symbol);
uint32_t observation_report_message(const struct mpidbg_observation *seen, const char *message);

#endif
