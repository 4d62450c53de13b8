#include "order/file_data.h"

#include "base/memory.h"
#include "heap/region.h"
#include "mpi/session.h"
#include "order/log.h"
#include "types/datatype.h"
#include "types/excerpt.h"

#include <stdlib.h>

/* For one call, so that none of this takes as long as the write does, or floods the log. */
enum { MOST_PACKED = 1 << 23, MOST_HASHED = 1 << 14, MOST_RUNS = 1 << 13, MOST_EXCERPTS = 1 << 12 };

static void pack(struct file_data *data, const void *buffer, int count, MPI_Datatype datatype) {
  int end = 0;
  data->copy = malloc(data->bytes);
  if (data->copy &&
      mpi.Pack(buffer, count, datatype, data->copy, (int)data->bytes, &end, mpi.comm_self) ==
          MPI_SUCCESS &&
      end == data->bytes)
    data->address = (uintptr_t)data->copy;
  data->is_plain = true;
}

struct file_data file_data_of(const void *buffer, int64_t count, MPI_Datatype datatype) {
  struct file_data data = {.bytes = -1};
  state_lock();
  uint32_t index = datatype_find(datatype);
  if (!index || count < 0 || __builtin_mul_overflow(count, datatype_at(index)->size, &data.bytes))
    data.bytes = -1;
  /* Free displacements can fill a range in any order. */
  bool is_scattered = datatype_private(index)->scattered;
  bool is_in_order = datatype_private(index)->dense && !is_scattered;
  if (is_in_order && data.bytes > 0 && data.bytes < ADDRESS_LIMIT) {
    int64_t low = (int64_t)(data.address = (uintptr_t)buffer);
    data.is_plain = region_is_plain(region_of(low), low, low + data.bytes);
  }
  state_unlock();
  if (!is_in_order && data.bytes > 0 && data.bytes <= MOST_PACKED && (buffer || is_scattered) &&
      session_has_world())
    pack(&data, buffer, (int)count, datatype);
  return data;
}

void file_data_release(const struct file_data *data) { free(data->copy); }

struct writer {
  const struct file_data *data;
  const struct file_view *view;
  int64_t start; /* in the stream */
  struct mpidbg_action access;
  int64_t runs, excerpts, hashed; /* so far */
};

static bool fetch(const struct writer *writer, void *copy, int64_t offset, size_t bytes) {
  const struct file_data *data = writer->data;
  if (!data->address || offset < 0 || offset + (int64_t)bytes > data->bytes)
    return false;
  if (!data->is_plain)
    return memory_fetch(copy, data->address + offset, bytes);
  memcpy(copy, (const char *)data->address + offset, bytes);
  return true;
}

static int64_t offset_in_data(const struct writer *writer, int64_t byte) {
  return view_stream_before(writer->view, byte) - writer->start;
}

/* Equal on any CPU, unlike check/checksum.h. Never 0. */
static uint64_t hash_of(const char *data, int64_t bytes) {
  uint64_t sum = 0, sum_of_sums = 0, word = 0;
#pragma GCC unroll 8
  for (int64_t at = 0; at < bytes / (int64_t)sizeof word; at++) {
    memcpy(&word, data + at * sizeof word, sizeof word);
    sum_of_sums += sum += word ^ word >> 32; /* or the high bits of doubles would soon be lost */
  }
  size_t rest = bytes % sizeof word;
  return hash_bytes(hash_mix(sum, sum_of_sums), data + bytes - rest, rest) | 1;
}

/* Into the scratch. Returns its length, or 0 if it cannot be read. */
static size_t take_excerpt(const struct writer *writer, struct mpidbg_run run, struct scratch *to) {
  size_t length = 0;
  int64_t block = -1, shift = 0;
  for (struct excerpt excerpt = excerpt_of(run); excerpt_next(&excerpt);) {
    size_t bytes = excerpt.piece.high - excerpt.piece.low;
    if (excerpt.block != block)
      shift = offset_in_data(writer, excerpt.piece.low) - excerpt.piece.low;
    block = excerpt.block;
    if (!scratch_reserve(to, length + bytes) ||
        !fetch(writer, (char *)to->data + length, excerpt.piece.low + shift, bytes))
      return 0;
    length += bytes;
  }
  return length;
}

/* Then its excerpt fits in the action itself. */
static bool is_short(const struct mpidbg_run *run) {
  return run->count * run->length <= (int64_t)sizeof(uint64_t);
}

static void log_data(struct writer *writer, struct mpidbg_run run, struct mpidbg_action *access) {
  static struct scratch excerpt;
  size_t length = take_excerpt(writer, run, &excerpt);
  if (!length) {
    access->flags |= MPIDBG_IS_UNREAD;
    return;
  }
  if (is_short(&run)) {
    memcpy(&access->content, excerpt.data, length);
    return;
  }
  for (size_t done = 0; done < length; done += MPIDBG_EXCERPT_BYTES, writer->excerpts++) {
    struct mpidbg_action part = {.kind = MPIDBG_ACTION_EXCERPT};
    memcpy((char *)&part + sizeof part - MPIDBG_EXCERPT_BYTES, (char *)excerpt.data + done,
           MIN(length - done, MPIDBG_EXCERPT_BYTES));
    log_append_slowly(part);
  }
  if (run.count == 1 && (int64_t)length < run.length && writer->data->is_plain &&
      (writer->hashed += run.length) <= MOST_HASHED)
    access->content = hash_of(
        (const char *)writer->data->address + offset_in_data(writer, run.offset), run.length);
}

static bool log_run(const struct mpidbg_run *run, void *context) {
  struct writer *writer = context;
  struct mpidbg_action access = writer->access;
  access.offset = run->offset;
  access.length = run->length;
  access.stride = run->stride;
  access.count = run->count;
  if (writer->excerpts < MOST_EXCERPTS || is_short(run))
    log_data(writer, *run, &access);
  log_append_slowly(access);
  return ++writer->runs > MOST_RUNS;
}

bool file_data_log(const struct file_data *data, const struct file_view *view, int64_t start,
                   struct mpidbg_action access) {
  struct writer writer = {.data = data, .view = view, .start = start, .access = access};
  return view_visit(view, start, data->bytes, log_run, &writer);
}
