#include "base/shim.h"

THREAD_LOCAL struct thread self;
bool recording;
enum mpidbg_level level;
bool plans_are_on;
bool sync_sends;
