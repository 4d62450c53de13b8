#include "heap/statics.h"

#include "base/memory.h"
#include "heap/variables.h"

#include <link.h>
#include <stdlib.h>

struct segment {
  int64_t low, high;
  int64_t read_only_until; /* the loader protects the start of a writable segment again */
  uintptr_t bias;
  const char *path;
  struct variables *variables; /* NULL until they are needed */
};

static struct segments known;

static struct segment *segment_at(const struct segments *segments, size_t position) {
  return (struct segment *)segments->items.data + position;
}

static int64_t end_of_relro(const struct dl_phdr_info *object) {
  for (int i = 0; i < object->dlpi_phnum; i++)
    if (object->dlpi_phdr[i].p_type == PT_GNU_RELRO)
      return object->dlpi_addr + object->dlpi_phdr[i].p_vaddr + object->dlpi_phdr[i].p_memsz;
  return 0;
}

static int add_segments(struct dl_phdr_info *object, size_t size, void *context) {
  struct segments *segments = context;
  (void)size;
  segments->changes = object->dlpi_adds + object->dlpi_subs;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *loaded = &object->dlpi_phdr[i];
    if (loaded->p_type != PT_LOAD || !(loaded->p_flags & PF_R) ||
        !scratch_reserve(&segments->items, (segments->count + 1) * sizeof(struct segment)))
      continue;
    struct segment segment = {.low = object->dlpi_addr + loaded->p_vaddr,
                              .bias = object->dlpi_addr};
    segment.high = segment.low + (int64_t)loaded->p_memsz;
    segment.read_only_until =
        loaded->p_flags == (PF_R | PF_W) ? end_of_relro(object) : segment.high;
    segment.path = object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe";
    *segment_at(segments, segments->count++) = segment;
  }
  return 0;
}

static int by_address(const void *left, const void *right) {
  int64_t a = ((const struct segment *)left)->low;
  int64_t b = ((const struct segment *)right)->low;
  return (a > b) - (a < b);
}

static struct segment *find(const struct segments *segments, int64_t address) {
  size_t first = 0;
  for (size_t last = segments->count; first < last;) {
    size_t middle = (first + last) / 2;
    if (segment_at(segments, middle)->high > address)
      last = middle;
    else
      first = middle + 1;
  }
  struct segment *found = first < segments->count ? segment_at(segments, first) : NULL;
  return found && found->low <= address ? found : NULL;
}

struct segments statics_list(void) {
  struct segments fresh = {0};
  dl_iterate_phdr(add_segments, &fresh);
  if (fresh.count)
    qsort(fresh.items.data, fresh.count, sizeof(struct segment), by_address);
  return fresh;
}

void statics_adopt(struct segments fresh) {
  if (fresh.changes < known.changes) { /* another thread has been quicker */
    scratch_release(&fresh.items);
    return;
  }
  for (size_t i = 0; i < known.count; i++) {
    const struct segment *old = segment_at(&known, i);
    struct segment *same = old->variables ? find(&fresh, old->low) : NULL;
    if (same && same->high == old->high && same->path == old->path)
      same->variables = old->variables;
    else
      variables_destroy(old->variables);
  }
  scratch_release(&known.items);
  known = fresh;
}

static int read_changes(struct dl_phdr_info *object, size_t size, void *changes) {
  (void)size;
  *(struct loader_changes *)changes = (struct loader_changes){object->dlpi_adds, object->dlpi_subs};
  return 1;
}

struct loader_changes loader_changes(void) {
  struct loader_changes changes = {0};
  dl_iterate_phdr(read_changes, &changes);
  return changes;
}

bool statics_are_listed(void) { return known.count; }

bool statics_are_outdated(void) {
  struct loader_changes changes = loader_changes();
  return known.count && changes.loads + changes.unloads != known.changes;
}

static const struct variables *variables_of(struct segment *segment) {
  if (!segment->variables)
    segment->variables =
        variables_create(segment->path, segment->bias, segment->low, segment->high);
  return segment->variables;
}

bool statics_find(int64_t address, struct static_data *data) {
  struct segment *segment = find(&known, address);
  if (!segment)
    return false;
  const struct variable *variable = variables_find(variables_of(segment), address);
  bool writable = address >= segment->read_only_until;
  *data = variable ? (struct static_data){variable->low, variable->high, variable->name, writable}
                   : (struct static_data){segment->low, segment->high, NULL, writable};
  return true;
}

bool statics_are_writable_at(int64_t address) {
  const struct segment *segment = find(&known, address);
  return segment && address >= segment->read_only_until;
}

static bool visit_small(struct segment *segment, int64_t most_bytes,
                        bool (*visit)(int64_t low, int64_t high)) {
  const struct variables *variables = variables_of(segment);
  const struct variable *one = NULL;
  int64_t low = 0, high = 0;
  for (size_t i = 0; (one = variables_at(variables, i)); i++) {
    if (one->low < segment->read_only_until || one->high - one->low > most_bytes)
      continue;
    if (one->high - low > most_bytes) {
      if (high && !visit(low, high))
        return false;
      low = one->low;
    }
    high = one->high;
  }
  return !high || visit(low, high);
}

void statics_each_small(const int64_t *codes, unsigned count, int64_t most_bytes,
                        bool (*visit)(int64_t low, int64_t high)) {
  for (unsigned i = 0; i < count; i++) {
    const struct segment *code = find(&known, codes[i]);
    for (unsigned earlier = 0; code && earlier < i; earlier++)
      code = find(&known, codes[earlier]) == code ? NULL : code;
    for (size_t position = 0; code && position < known.count; position++) {
      struct segment *segment = segment_at(&known, position);
      if (segment->path == code->path && segment->read_only_until < segment->high &&
          !visit_small(segment, most_bytes, visit))
        return;
    }
  }
}
