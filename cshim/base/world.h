/* Which MPI_COMM_WORLD a process belongs to, by its launcher's word. A script may start several.
 *
 * Launchers run inside each other, and pass on the variables of the outer ones. So the launcher
 * that counts is the nearest ancestor that lacks a variable which this process has. All this is
 * safe in a signal handler.
 */
#ifndef MPIDBG_BASE_WORLD_H
#define MPIDBG_BASE_WORLD_H

#include "base/shim.h"

#include <sys/types.h>

struct world {
  int rank; /* -1 without a launcher */
  int size; /* 0 if the launcher does not say */
  char name[384];
};

void world_find(struct world *world);

/* Launchers may give one name to several worlds, one after another. This counts the processes that
 * have had this rank under this name, and adds that to the name. If the latest still runs, nobody
 * can tell the worlds apart, and it leaves word of that for the readers. */
void world_claim_rank(struct world *world, const char *directory);

#endif
