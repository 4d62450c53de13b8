/* What the shim could not record or check. The job ran on regardless. Part of the contract: see
 * contract/state.h. analysis/coverage/gaps.py says what each of these hides.
 *
 * The names are keys of the JSON report, so they never change. The counts only grow. */
#ifndef MPIDBG_CONTRACT_GAPS_H
#define MPIDBG_CONTRACT_GAPS_H

enum mpidbg_gap {
  MPIDBG_GAP_THREADS,
  MPIDBG_GAP_REQUESTS,
  MPIDBG_GAP_BUFFERS,
  MPIDBG_GAP_COMMS,
  MPIDBG_GAP_DATATYPES,
  MPIDBG_GAP_LAYOUTS,
  MPIDBG_GAP_SITES,
  MPIDBG_GAP_FINDINGS, /* observations */
  MPIDBG_GAP_TALLIES,  /* counters */
  MPIDBG_GAP_STANDINS, /* proxy requests */
  MPIDBG_GAP_SIGNATURES,
  MPIDBG_GAP_STORAGE,
  MPIDBG_GAP_PYTHON,
  MPIDBG_GAP_ALLOCATOR,
  MPIDBG_GAP_DELETE,
  MPIDBG_GAP_NEWER_MPI,
  MPIDBG_GAP_UNTRACED,
  MPIDBG_GAP_CALLERS,
  MPIDBG_GAP_MODULES,
  MPIDBG_GAP_LOCALS,
  MPIDBG_GAP_DEEP_LOCALS,
  MPIDBG_GAP_UNREADABLE,
  MPIDBG_GAP_HEAP,
  MPIDBG_GAP_OVERRUNS,
  MPIDBG_GAP_AXES,
  MPIDBG_GAP_GROUPS,
  MPIDBG_GAP_HANDLERS,
  MPIDBG_GAP_MPI_THREADS,
  MPIDBG_GAP_TIMERS,
  MPIDBG_GAP_COUNT,
};

#endif
