/* The page protections behind watched buffers. Callers hold the lock, unless it says otherwise.
 *
 * A page that buffers fill is "whole": any fault on it is a finding. It gets a protection key
 * where the CPU has them, which each thread opens for itself while it is in MPI. A page that a
 * buffer shares with other data is an "edge". Edges, and whole pages without keys, are protected
 * with mprotect() while no thread is in MPI.
 *
 * A thread may fault just before another lifts the protection. Its handler then finds the page
 * open, and has to go by protection_generation().
 */
#ifndef MPIDBG_WATCH_PAGE_PROTECTION_H
#define MPIDBG_WATCH_PAGE_PROTECTION_H

#include "base/ranges.h"
#include "types/footprint.h"

/* Before any thread is made, since threads inherit their rights. Needs no lock. */
bool protection_allocate_keys(void);
void protection_disable_keys(void); /* before the first plan */

/* For the calling thread. Needs no lock, and does nothing without keys. */
void protection_open_keys(bool open);

enum { PLANNED = 1, PLANNED_WITH_EDGES = 2 };

/* Start again, add each buffer, and finish. The last two return 0 if pages had to be left out. */
void protection_plan_begin(void);
int protection_plan_add(const struct footprint *footprint, enum mpidbg_role role);
bool protection_plan_end(void);

/* Between those: every access to its pages is to be stepped over. */
void protection_plan_add_edges(struct range range);

/* Protects the plan's pages, but for `spared`, which is normalized. */
void protection_apply(bool edges, const struct ranges *spared);
void protection_lift(void);
void protection_remove_keys(struct range pages);

bool protection_covers_edges(void);
bool protection_is_applied(void);
bool protection_covers(struct range range);
bool protection_has_key_on(struct range range);

/* Changes whenever a protection does, to tell a fault that is ours but came late. */
uint64_t protection_generation(void);

/* For one instruction. Opening needs no lock, and leaves a key to protection_remove_keys(). */
void protection_open_page(int64_t page);
void protection_close_page(int64_t page);

#endif
