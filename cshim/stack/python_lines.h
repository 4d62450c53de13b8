/* The source lines of Python frames, looked up once each. Callers hold the lock. */
#ifndef MPIDBG_STACK_PYTHON_LINES_H
#define MPIDBG_STACK_PYTHON_LINES_H

#include "stack/python.h"

void python_lines(const struct python_frame *frames, unsigned depth,
                  struct mpidbg_python_frame *lines);

#endif
