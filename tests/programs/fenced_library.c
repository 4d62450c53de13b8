/* Opened with RTLD_DEEPBIND, so that its free() and realloc() would be the C library's own. */
#include <stdlib.h>

void take_over(char *first, char *second) {
  free(first);
  free(realloc(second, 100000));
}
