#include "random_buffer.h"

#include "property.h"

enum { MOST_BYTES = 2048 };

/* The model is the offset of each byte, one by one, and some more than once. */
struct datatype {
  struct layout layout;
  int64_t offsets[MOST_BYTES];
  int count;
};

static int64_t random_stride(void) { return (one_in(4) ? -1 : 1) * (random_size(8) - 1); }

static void add_copies(struct datatype *type, const struct datatype *part) {
  int64_t offset = random_between(-100, 100);
  int64_t copies = random_between(1, 5);
  int64_t stride = random_stride();
  /* One that continues the part's own pattern is a case of its own. */
  if (one_in(4))
    stride = part->layout.runs[0].stride * part->layout.runs[0].count;
  layout_add(&type->layout, &part->layout, offset, copies, stride);
  for (int64_t copy = 0; copy < copies; copy++)
    for (int i = 0; i < part->count; i++)
      type->offsets[type->count++] = offset + copy * stride + part->offsets[i];
}

/* At most 8 bytes, times 10 for each level. */
static void make_datatype(struct datatype *type, int depth) {
  type->layout = (struct layout){0};
  type->count = 0;
  if (depth == 0) {
    for (int64_t size = random_between(1, 8); type->count < size; type->count++)
      type->offsets[type->count] = type->count;
    layout_add_bytes(&type->layout, 0, type->count);
  }
  for (int64_t parts = depth ? random_between(1, 2) : 0; parts; parts--) {
    struct datatype part;
    make_datatype(&part, depth - 1);
    add_copies(type, &part);
    layout_deinit(&part.layout);
  }
  layout_finish(&type->layout);
  CHECK(!type->layout.unknown);
}

void random_buffer_init(struct random_buffer *buffer, uintptr_t arena) {
  struct datatype type;
  make_datatype(&type, (int)random_between(0, 2));
  int64_t start = ARENA_BYTES / 2 + random_between(-200, 200);
  int64_t count = random_between(1, 4);
  int64_t extent = random_stride();
  buffer->layout = type.layout;
  memset(buffer->has, false, sizeof buffer->has);
  for (int64_t element = 0; element < count; element++) {
    for (int i = 0; i < type.count; i++) {
      int64_t byte = start + element * extent + type.offsets[i];
      if (byte < 0 || byte >= ARENA_BYTES) {
        random_buffer_deinit(buffer);
        random_buffer_init(buffer, arena);
        return;
      }
      buffer->has[byte] = true;
    }
  }
  CHECK(footprint_init(&buffer->footprint, arena + start, count, extent, type.layout.runs, type.layout.count));
}

void random_buffer_deinit(struct random_buffer *buffer) { layout_deinit(&buffer->layout); }
