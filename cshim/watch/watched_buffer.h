/* Which buffers are watched, and how well. Callers hold the lock.
 *
 * The list is private. Readers see only the counters in `header->watch`, each of which is one word
 * that only grows.
 */
#ifndef MPIDBG_WATCH_WATCHED_BUFFER_H
#define MPIDBG_WATCH_WATCHED_BUFFER_H

#include "base/ranges.h"

/* Watches the request's buffers, if the level or a debugger asks for that. */
void watched_update_request(uint32_t request);

/* Applies what a debugger has changed in the control block. */
void watched_follow_control(void);

void watched_remove(uint32_t buffer);

/* Stops watching the buffers on pages that the program wants to protect itself. */
void watched_remove_in(struct range pages);
void watched_remove_all(void);

size_t watched_count(void); /* with the parts of windows */

/* Brings the plan of page protections up to date. */
void watched_plan(void);
bool watched_have_stale_keys(void); /* on pages of a buffer that is the program's again */

/* A watched buffer that an access to `range` violates, or 0. Sets `*byte` to one of its bytes. */
uint32_t watched_find_violation(struct range range, bool is_write, int64_t *byte);

/* Counts the buffers in `range`, or only those with edges, as not watched in full. */
void watched_note_lapse(enum mpidbg_lapse cause, struct range range, bool edges_only);

#define EVERYWHERE ((struct range){0, INT64_MAX})

#endif
