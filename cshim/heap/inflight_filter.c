#include "heap/inflight_filter.h"

uint32_t inflight_counts[INFLIGHT_FIRST_BLOCK + INFLIGHT_BLOCK_SLOTS];
