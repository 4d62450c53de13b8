#include "base/shim.h"

THREAD_LOCAL struct thread self;
bool recording;
enum mpidbg_level level;
bool sync_sends;
