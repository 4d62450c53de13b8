/* What the shim itself finds wrong, counted by kind and pair of sites. Callers hold the lock. */
#ifndef MPIDBG_FINDING_H
#define MPIDBG_FINDING_H

#include "shim.h"

void findings_init(void);

/* A finding about a request's buffer, for the caller to complete. */
struct mpidbg_finding finding_about(enum mpidbg_finding_kind kind, uint32_t buffer, uint32_t site);

void finding_report(const struct mpidbg_finding *finding);

#endif
