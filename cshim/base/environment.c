#include "base/environment.h"

#include "base/lock.h"
#include "base/words.h"

#include <string.h>
#include <unistd.h>

enum { LONGEST_ENTRY = 4096 };

static uint32_t checksum_of(const char *text, size_t bytes) {
  uint32_t sum = 0;
  for (size_t i = 0; i < bytes; i++)
    sum += (uint32_t)(i + 1) * (unsigned char)text[i];
  return sum;
}

void environment_keep(void) {
  state_lock();
  uint32_t first = (uint32_t)header->environment;
  uint32_t checksum = (uint32_t)(header->environment >> 32);
  for (char **entry = environ; entry && *entry; entry++) {
    size_t bytes = strnlen(*entry, LONGEST_ENTRY);
    uint32_t link[] = {words_store_text(*entry, bytes, 0), first};
    uint32_t block = words_store(link, sizeof link);
    if (block) {
      first = block;
      checksum += checksum_of(*entry, bytes);
    }
  }
  __atomic_store_n(&header->environment, (uint64_t)checksum << 32 | first, __ATOMIC_RELEASE);
  state_unlock();
}
