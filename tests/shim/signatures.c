/* Signatures, against a string with a letter for each element. */
#include "property.h"

#include "types/signature.h"

#include <stdio.h>

enum { MOST_ELEMENTS = 2048 };

static const struct mpidbg_datatype elements[] = {{.name = "a", .size = 1}, {.name = "b", .size = 4}, {.name = "c", .size = 8}};

struct datatype {
  struct signature signature;
  int64_t bytes;
  char letters[MOST_ELEMENTS];
};

static const struct mpidbg_datatype *look_up(uint64_t letter) { return &elements[letter - 'a']; }

static void make_datatype(struct datatype *type, int depth) {
  memset(type, 0, sizeof *type);
  if (depth == 0) {
    type->letters[0] = (char)random_between('a', 'c');
    type->bytes = look_up(type->letters[0])->size;
    signature_add_element(&type->signature, type->letters[0], type->bytes);
  }
  for (int64_t parts = depth ? random_between(1, 3) : 0; parts; parts--) {
    struct datatype part;
    make_datatype(&part, depth - 1);
    int64_t copies = random_between(type->bytes == 0, 4);
    signature_add(&type->signature, &part.signature, copies * part.bytes);
    for (; copies; copies--, type->bytes += part.bytes)
      strcat(type->letters, part.letters);
  }
}

/* As the state has it. Returns how many parts that takes. */
static int spell(const char *letters, char *text) {
  int parts = 0;
  for (size_t count; *letters; letters += count, parts++) {
    count = strspn(letters, (char[]){*letters, '\0'});
    bool is_all = !parts && !letters[count];
    text += sprintf(text, "%c/%d*%zu ", *letters, (int)look_up(*letters)->size, is_all ? 1 : count);
  }
  return parts;
}

PROPERTY(a_signature_is_spelt_as_its_elements_and_stored_once) {
  enum { KEPT = 16 };
  static char texts[KEPT][8 * MOST_ELEMENTS];
  uint32_t blocks[KEPT] = {0};
  int too_long = 0;
  open_state_file();
  for (int step = 0; step < 2000; step++) {
    struct datatype type;
    int64_t i = random_between(0, KEPT - 1);
    make_datatype(&type, (int)random_between(0, 3));
    signature_drop(blocks[i]);
    blocks[i] = signature_store(&type.signature, look_up, NULL);
    CHECK(!blocks[i] == (spell(type.letters, texts[i]) > SIGNATURE_PARTS));
    too_long += !blocks[i];
    for (int j = 0; j < KEPT; j++) {
      if (!blocks[j])
        continue;
      const struct mpidbg_signature *head = words_at(blocks[j]);
      CHECK(head->bytes == strlen(texts[j]) && memcmp(head + 1, texts[j], head->bytes) == 0);
      bool are_equal = strcmp(texts[i], texts[j]) == 0;
      CHECK((blocks[i] == blocks[j]) == are_equal);
      CHECK((signature_hash(blocks[i]) == signature_hash(blocks[j])) == are_equal);
    }
  }
  CHECK(too_long > 10);
}
