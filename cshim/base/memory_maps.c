#include "base/memory_maps.h"

#include "base/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { CHUNK = 1 << 16 };

char *memory_maps_read(void) {
  static struct scratch text;
  int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  size_t used = 0;
  for (ssize_t got = 1; fd >= 0 && got > 0 && scratch_reserve(&text, used + CHUNK + 1);)
    if ((got = read(fd, (char *)text.data + used, CHUNK)) > 0)
      used += got;
  if (fd >= 0)
    close(fd);
  if (used)
    ((char *)text.data)[used] = '\0';
  return used ? text.data : NULL;
}

static bool is_of_a_device(const char *line) {
  return strstr(line, " /dev/") && !strstr(line, " /dev/shm/") && !strstr(line, " /dev/zero");
}

static bool is_writable(struct range range, bool may_be_shared) {
  for (char *line = memory_maps_read(), *end; line && (end = strchr(line, '\n')); line = end + 1) {
    *end = '\0';
    int64_t low = (int64_t)strtoull(line, &line, 16);
    int64_t high = (int64_t)strtoull(line + 1, &line, 16);
    if (high <= range.low)
      continue;
    if (low > range.low || strncmp(line, " rw-p", may_be_shared ? 4 : 5) != 0 ||
        is_of_a_device(line) || strstr(line, "hugepage"))
      return false;
    range.low = high;
    if (range.low >= range.high)
      return true;
  }
  return false;
}

bool memory_maps_is_ordinary(struct range range) { return is_writable(range, false); }

bool memory_maps_is_writable_ram(struct range range) { return is_writable(range, true); }
