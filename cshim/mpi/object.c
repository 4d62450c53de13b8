#include "mpi/object.h"

enum { PLAIN_OBJECT_BYTES = 16 };

unsigned object_class_word;

static const struct object_class *root;

void objects_init(void) {
  root = binding_next("opal_object_t_class");
  object_class_word = root && root->size > PLAIN_OBJECT_BYTES;
}

const struct object_class *object_root_class(void) { return root; }
