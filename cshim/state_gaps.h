/* What the shim could not record or check. The job ran on regardless. Part of the contract: see
 * state.h. analysis/gaps.py says what each of these hides. */
#ifndef MPIDBG_STATE_GAPS_H
#define MPIDBG_STATE_GAPS_H

enum mpidbg_gap {
  MPIDBG_GAP_THREADS,
  MPIDBG_GAP_REQUESTS,
  MPIDBG_GAP_BUFFERS,
  MPIDBG_GAP_COMMS,
  MPIDBG_GAP_DATATYPES,
  MPIDBG_GAP_LAYOUTS,
  MPIDBG_GAP_SITES,
  MPIDBG_GAP_FINDINGS,
  MPIDBG_GAP_TALLIES,
  MPIDBG_GAP_STANDINS,
  MPIDBG_GAP_SIGNATURES,
  MPIDBG_GAP_STORAGE,
  MPIDBG_GAP_PYTHON,
  MPIDBG_GAP_ALLOCATOR,
  MPIDBG_GAP_DELETE,
  MPIDBG_GAP_NEWER_MPI,
  MPIDBG_GAP_COUNT,
};

#endif
