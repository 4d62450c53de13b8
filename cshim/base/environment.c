#include "base/environment.h"

#include "base/lock.h"
#include "base/words.h"

#include <string.h>
#include <unistd.h>

enum { LONGEST_ENTRY = 4096 };

void environment_keep(void) {
  state_lock();
  uint32_t first = (uint32_t)header->environment;
  for (char **entry = environ; entry && *entry; entry++) {
    uint32_t link[] = {words_store_text(*entry, strnlen(*entry, LONGEST_ENTRY), 0), first};
    uint32_t block = words_store(link, sizeof link);
    if (block)
      first = block;
  }
  __atomic_store_n(&header->environment, first, __ATOMIC_RELEASE);
  state_unlock();
}
