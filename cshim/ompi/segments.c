#include "ompi/segments.h"

#include "base/lock.h"
#include "base/memory_maps.h"
#include "base/words.h"

#include <stdlib.h>

enum { MOST_LOCAL_RANKS = 1024, VADER_HEADER_BYTES = 8 };

void segments_note(void) {
  static uint64_t heads[MOST_LOCAL_RANKS];
  uint32_t count = 0;
  if (self.locked)
    return;
  state_lock();
  for (char *line = memory_maps_read(), *end; line && (end = strchr(line, '\n')); line = end + 1) {
    *end = '\0';
    bool is_vader = strstr(line, "/vader_segment.");
    if (!is_vader && !strstr(line, "/sm_segment."))
      continue;
    const char *path = strchr(line, '/');
    const char *suffix = strrchr(path, '.') + 1;
    unsigned long local_rank = strtoul(suffix, NULL, 10);
    if (!header->segments)
      header->segments = words_store_text(path, suffix - path, 0);
    if (local_rank < MOST_LOCAL_RANKS) {
      heads[local_rank] = strtoull(line, NULL, 16) + (is_vader ? VADER_HEADER_BYTES : 0);
      count = MAX(count, local_rank + 1);
    }
  }
  if (count && (header->fifos = words_store(heads, count * sizeof *heads)))
    header->fifo_count = count;
  state_unlock();
}
