#include "types/signature.h"

#include "base/map.h"

#include <inttypes.h>
#include <stdio.h>

static struct map stored;

void signature_add_element(struct signature *signature, uint64_t element, int64_t bytes) {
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

struct spelling {
  struct mpidbg_signature head;
  char text[SIGNATURE_PARTS * (MPIDBG_NAME_BYTES + 48)];
};

static bool is_spelt(uint32_t block, const void *sought) {
  const struct spelling *known = words_at(block), *spelling = sought;
  return known->head.bytes == spelling->head.bytes &&
         !memcmp(known->text, spelling->text, spelling->head.bytes);
}

uint32_t signature_store(const struct signature *signature, element_lookup *look_up,
                         const struct mpidbg_datatype *fresh) {
  struct spelling spelling;
  char *text = spelling.text;
  size_t used = 0;
  for (unsigned i = 0; i < signature->count; i++) {
    const struct mpidbg_datatype *element = look_up(signature->parts[i].element);
    element = element ? element : fresh;
    if (!element || !element->name[0] || !element->size)
      return 0;
    int64_t count = signature->count == 1 ? 1 : signature->parts[i].bytes / element->size;
    used += snprintf(text + used, sizeof spelling.text - used, "%s/%" PRId64 "*%" PRId64 " ",
                     element->name, element->size, count);
  }
  if (signature->unknown || !used)
    return 0;
  uint64_t hash = hash_key_word(hash_bytes(0, text, used));
  spelling.head = (struct mpidbg_signature){hash, used, 0};
  uint32_t block = map_find(&stored, hash, is_spelt, &spelling);
  if (!block && (block = words_store(&spelling, sizeof spelling.head + used)))
    map_add(&stored, hash, block);
  signature_hold(block);
  return block;
}

void signature_drop(uint32_t block) {
  struct mpidbg_signature *head = words_at(block);
  if (block && !--head->references) {
    map_remove(&stored, head->hash, block);
    head->hash = 0;
    words_release(block, sizeof *head + head->bytes);
  }
}
