#include "stack/python_arrays.h"

#include "base/memory.h"
#include "stack/python.h"

enum { SLOTS = 24, DEEPEST_SUBCLASS = 4, MOST_ITEMS = 3, DEEPEST_NESTING = 2 };
/* These are the same in every CPython and numpy that we know. */
enum { TYPE_NAME = 24, TYPE_BASE = 256, LIST_ITEMS = 24, DTYPE_CODE = 25 };

struct object_head {
  uint64_t references, type;
  int64_t size; /* of a list or tuple */
};

struct ndarray {
  uint64_t references, type, data;
  int32_t axes;
  uint64_t shape, strides, base, dtype;
  int32_t flags;
};

static uint64_t word_at(uint64_t address) {
  uint64_t word = 0;
  return memory_fetch(&word, address, sizeof word) ? word : 0;
}

static bool is_instance(uint64_t type, const char *name) {
  char text[sizeof "numpy.ndarray"];
  size_t bytes = strlen(name) + 1;
  for (int i = 0; type && i < DEEPEST_SUBCLASS; i++, type = word_at(type + TYPE_BASE))
    if (memory_fetch(text, word_at(type + TYPE_NAME), bytes) && !memcmp(text, name, bytes))
      return true;
  return false;
}

static bool read_array(uint64_t object, struct python_array *array) {
  struct ndarray raw;
  uint8_t code = 0;
  if (!memory_fetch(&raw, object, sizeof raw) || raw.axes < 0 || raw.axes > PYTHON_ARRAY_AXES ||
      !memory_fetch(&code, raw.dtype + DTYPE_CODE, sizeof code))
    return false;
  array->axes = raw.axes;
  array->type_code = code;
  array->orders = raw.flags & (MPIDBG_ORDER_ROWS | MPIDBG_ORDER_COLUMNS); /* numpy's own bits */
  return !raw.axes || memory_fetch(array->shape, raw.shape, raw.axes * sizeof *array->shape);
}

/* mpi4py also takes a list or tuple that starts with the array, and a call may unpack a tuple. */
static uint64_t array_in(uint64_t object, uintptr_t address, int nesting) {
  struct object_head head;
  /* A freed object has a link of its allocator's, or 0, in place of its count. */
  if (!memory_fetch(&head, object, sizeof head) || !head.references || head.references >> 24)
    return 0;
  if ((uintptr_t)head.size == address)
    return is_instance(head.type, "numpy.ndarray") ? object : 0;
  if (nesting == DEEPEST_NESTING || head.size <= 0 || head.size > SLOTS)
    return 0;
  uint64_t items = is_instance(head.type, "list")    ? word_at(object + LIST_ITEMS)
                   : is_instance(head.type, "tuple") ? python_tuple_items(object)
                                                     : 0;
  uint64_t found = 0;
  for (int i = 0; items && !found && i < MIN(head.size, MOST_ITEMS); i++)
    found = array_in(word_at(items + i * sizeof items), address, nesting + 1);
  return found;
}

bool python_array_given(uintptr_t address, struct python_array *array) {
  uint64_t objects[SLOTS];
  unsigned count = python_value_stack(objects, SLOTS);
  for (unsigned i = 0; i < count; i++) {
    uint64_t found = objects[i] ? array_in(objects[i], address, 0) : 0;
    array->is_listed = found != objects[i];
    if (found)
      return read_array(found, array);
  }
  return false;
}
