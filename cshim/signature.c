#include "signature.h"

#include "datatype.h"
#include "words.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_KEPT = 4096 };

static struct map stored;

void signature_add_element(struct signature *signature, MPI_Datatype element, int64_t bytes) {
  if (bytes <= 0)
    return;
  if (signature->count && signature->parts[signature->count - 1].element == element) {
    signature->parts[signature->count - 1].bytes += bytes;
  } else if (signature->count < SIGNATURE_PARTS) {
    signature->parts[signature->count].element = element;
    signature->parts[signature->count++].bytes = bytes;
  } else {
    signature->unknown = true;
  }
}

void signature_add(struct signature *signature, const struct signature *part, int64_t bytes) {
  signature->unknown |= bytes > 0 && part->unknown;
  if (part->count == 1)
    signature_add_element(signature, part->parts[0].element, bytes);
  for (unsigned i = 0; part->count > 1 && bytes > 0 && !signature->unknown; i++) {
    signature_add_element(signature, part->parts[i % part->count].element,
                          part->parts[i % part->count].bytes);
    bytes -= part->parts[i % part->count].bytes;
  }
}

uint32_t signature_store(const struct signature *signature, const char *name) {
  char text[SIGNATURE_PARTS * (MPIDBG_NAME_BYTES + 48)];
  size_t used = 0;
  for (unsigned i = 0; i < signature->count; i++) {
    uint32_t index = datatype_find(signature->parts[i].element);
    const char *element = index ? datatype_at(index)->name : name;
    int64_t size = index ? datatype_at(index)->size : signature->parts[i].bytes;
    if (!element[0] || !size)
      return 0;
    int64_t count = signature->count == 1 ? 1 : signature->parts[i].bytes / size;
    used += snprintf(text + used, sizeof text - used, "%s/%" PRId64 "*%" PRId64 " ", element, size,
                     count);
  }
  if (signature->unknown || !used)
    return 0;
  uint64_t key = hash_bytes(0, text, used);
  uint32_t block = map_get(&stored, key);
  if (!block && stored.count < MOST_KEPT && (block = words_store_text(text, used, 0)))
    map_put(&stored, key, block);
  return block;
}
