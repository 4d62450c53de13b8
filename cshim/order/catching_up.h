/* A rank whose log begins may have heard anything before that, which hides all conflicts between
 * ranks that each open a file for themselves. But its history often shows that it has heard nothing
 * since the latest collective of the world. */
#ifndef MPIDBG_ORDER_CATCHING_UP_H
#define MPIDBG_ORDER_CATCHING_UP_H

/* In that case, switches the log on with that collective. Only right before log_open(), which does
 * it otherwise. The lock is held. */
void catch_up(void);

#endif
