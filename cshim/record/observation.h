/* What the shim itself finds wrong, counted by kind and pair of sites. Callers hold the lock. */
#ifndef MPIDBG_RECORD_OBSERVATION_H
#define MPIDBG_RECORD_OBSERVATION_H

#include "record/call.h"

void findings_init(void);

struct mpidbg_operation operation_of_request(uint32_t request, enum mpidbg_role role);
struct mpidbg_operation operation_of_buffer(uint32_t buffer);
struct mpidbg_operation operation_of_call(const struct call *call, enum mpidbg_role role);

/* A finding about a request's buffer, or about the call's own, for the caller to complete. */
struct mpidbg_finding finding_about(enum mpidbg_finding_kind kind, uint32_t buffer, uint32_t site);
struct mpidbg_finding finding_about_call(enum mpidbg_finding_kind kind, const struct call *call,
                                         enum mpidbg_role role);

bool finding_is_first(uint32_t index);
void finding_withdraw(uint32_t index);

/* Each kind has its own share of the table, so that none can crowd out another. */
bool finding_has_room(enum mpidbg_finding_kind kind);

/* Overwrites that record, or adds one if `index` is 0, whatever its sites. Returns its index. */
uint32_t finding_replace(uint32_t index, const struct mpidbg_finding *finding);

/* The site of the finding of that kind under which this one would be counted. False if none. */
bool finding_find_site(enum mpidbg_finding_kind kind, const struct mpidbg_finding *finding,
                       uint32_t *site);

/* Returns its index, or 0. */
uint32_t finding_report_named(const struct mpidbg_finding *finding, const char *name);

static inline uint32_t finding_report(const struct mpidbg_finding *finding) {
  return finding_report_named(finding, NULL);
}

#endif
