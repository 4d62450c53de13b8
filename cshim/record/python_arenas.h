/* CPython cuts its small objects out of arenas, which it maps without malloc(). Each arena is
 * sampled like a block, so a line is charged as often as its objects need a new one. */
#ifndef MPIDBG_RECORD_PYTHON_ARENAS_H
#define MPIDBG_RECORD_PYTHON_ARENAS_H

/* Before main(). Does nothing in a process without Python. */
void python_arenas_init(void);

#endif
