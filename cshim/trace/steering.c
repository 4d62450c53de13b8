#include "trace/steering.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

unsigned steering;
uint32_t first_thread;
bool has_other_threads;
struct progress progress;

const uint8_t *map_whole_file(const char *path, size_t *bytes) {
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return NULL;
  *bytes = lseek(fd, 0, SEEK_END);
  void *file = (void *)syscall(SYS_mmap, NULL, *bytes, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  return file == MAP_FAILED ? NULL : file;
}
