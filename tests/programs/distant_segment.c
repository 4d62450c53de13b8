/* Maps a file that is named like the shared memory of the 5,000th rank of a node. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((constructor)) static void map_segment(void) {
  int fd = open("vader_segment.node.5000", O_RDWR | O_CREAT, 0600);
  if (mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED)
    abort();
  close(fd);
}
