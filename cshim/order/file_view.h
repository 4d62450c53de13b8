/* Where a file's view puts data. The *stream* is all that the view shows, without its gaps. Callers
 * hold the lock. */
#ifndef MPIDBG_ORDER_FILE_VIEW_H
#define MPIDBG_ORDER_FILE_VIEW_H

#include "types/footprint.h"

struct file_view {
  int64_t displacement;
  int64_t unit;                  /* of offsets; 0 if the view is not known */
  const struct mpidbg_run *runs; /* of one tile; NULL if the view has no gaps */
  uint32_t run_count;
  int64_t size, extent;
  bool tiles_overlap;    /* so that only the first can be used */
  struct scratch before; /* for each run, and after the last: the bytes of those before it */
};

/* Gives it gaps. The runs must last as long as the view. False if they make no legal filetype. */
bool view_set_tile(struct file_view *view, const struct mpidbg_run *runs, uint32_t run_count,
                   int64_t size, int64_t extent);

/* How much of the stream lies before that byte of the file. */
int64_t view_stream_before(const struct file_view *view, int64_t byte);

/* Visits the bytes of the file for that part of the stream. False if they cannot be told, or if the
 * visitor stopped. */
bool view_visit(const struct file_view *view, int64_t start, int64_t bytes, run_visitor *visit,
                void *context);

#endif
