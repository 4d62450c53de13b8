/* What keeps MPI open in this rank: MPI_Init, and any number of sessions. Without the lock. */
#ifndef MPIDBG_MPI_SESSION_H
#define MPIDBG_MPI_SESSION_H

#include "mpi/binding.h"

/* Whether MPI_COMM_WORLD and MPI_COMM_SELF are there. */
bool session_has_world(void);
bool session_world_is_over(void); /* for good, unlike a session */

/* How many are open besides the world model. */
unsigned session_count(void);

static inline bool session_is_world_alone(void) { return session_has_world() && !session_count(); }

/* Those that open one return its thread level. */
int session_open_world(void);
void session_close_world(void);

#ifdef HAVE_MPI_Session_init
int session_open(MPI_Session session);
void session_close(MPI_Session session);
#endif

/* The ranks of the job, for the caller to free. MPI_GROUP_NULL if nothing is open. */
MPI_Group session_world_group(void);

#endif
