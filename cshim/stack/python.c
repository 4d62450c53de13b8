#include "stack/python.h"

#include "base/memory.h"
#include "base/state_file.h"
#include "contract/cpython.h"
#include "stack/module.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { ABSENT = -1 };

enum { VERSIONS = 7, LONGEST_TEXT = 4096 };

#define AS_MEMBER(name, ...) int name[VERSIONS];
#define AS_VALUES(name, ...) .name = {__VA_ARGS__},
static const struct { MPIDBG_CPYTHON(AS_MEMBER) } layouts = {MPIDBG_CPYTHON(AS_VALUES)};

#define LAYOUT(name) layouts.name[column]

bool python_present;

static int column = ABSENT; /* of the running version */
static void *code_type;
static void (*next_free_code)(void *);
static uint32_t deaths[1024]; /* of code objects, by a hash of the address */
static int (*is_initialized)(void);
static const char *(*this_thread)(void);
static int (*line_at)(const void *code, int offset);

static const char *pointer_at(const char *object, int offset) {
  return *(const char *const *)(object + offset);
}

static int column_for(const char *version) {
  /* Builds without the GIL have a larger object header. */
  if (strncmp(version, "3.", 2) != 0 || strstr(version, "free-threading"))
    return ABSENT;
  /* Before 3.13, so have those that trace references. From 3.14 every build has this symbol. */
  long minor = strtol(version + 2, NULL, 10);
  if (minor < 13 && dlsym(RTLD_DEFAULT, "_Py_ForgetReference"))
    return ABSENT;
  for (int i = 0; i < VERSIONS; i++)
    if (layouts.minor[i] == minor)
      return i;
  return ABSENT;
}

static void *find_interpreter(void) {
  const char *(*version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
  if (version) {
    column = column_for(version());
    code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    line_at = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    python_present = column != ABSENT && code_type && is_initialized && this_thread && line_at;
  }
  dlerror();
  return version;
}

/* For a crash before MPI_Init. */
__attribute__((constructor)) static void find_early(void) { find_interpreter(); }

static uint32_t *deaths_of(const void *code) {
  return &deaths[hash_mix(0, (uintptr_t)code) % COUNT_OF(deaths)];
}

uint64_t python_generation(const struct python_frame *frame) {
  return __atomic_load_n(deaths_of(frame->code), __ATOMIC_RELAXED);
}

static void free_code(void *code) {
  __atomic_fetch_add(deaths_of(code), 1, __ATOMIC_RELAXED);
  next_free_code(code);
}

/* Nothing in a code object tells it from an earlier one at its address, short of all its lines. */
static void follow_frees(void) {
  void (**dealloc)(void *) = (void (**)(void *))((char *)code_type + LAYOUT(type_dealloc));
  next_free_code = *dealloc;
  __atomic_store_n(dealloc, free_code, __ATOMIC_RELEASE);
}

void python_init(void) {
  uint64_t interpreter = (uintptr_t)find_interpreter();
  if (!interpreter)
    return;
  if (python_present)
    follow_frees();
  else
    note_gap(MPIDBG_GAP_PYTHON);
  modules_locate(&interpreter, 1);
  header->python_module = interpreter >> MPIDBG_OFFSET_BITS;
}

static const char *innermost_frame(void) {
  const char *thread = python_present && is_initialized() ? this_thread() : NULL;
  const char *frame = thread ? pointer_at(thread, LAYOUT(thread_frame)) : NULL;
  return frame && LAYOUT(cframe_frame) != ABSENT ? pointer_at(frame, LAYOUT(cframe_frame)) : frame;
}

unsigned python_stack(struct python_frame *frames, unsigned limit) {
  unsigned depth = 0;
  for (const char *frame = innermost_frame(); frame && depth < limit;
       frame = pointer_at(frame, LAYOUT(frame_previous))) {
    if (LAYOUT(frame_owner) != ABSENT && frame[LAYOUT(frame_owner)] >= LAYOUT(first_internal_owner))
      continue;
    const char *code = (const char *)((uintptr_t)pointer_at(frame, LAYOUT(frame_code)) &
                                      ~(uintptr_t)LAYOUT(reference_flags));
    if (!code || pointer_at(code, LAYOUT(object_type)) != code_type)
      break;
    ptrdiff_t offset =
        LAYOUT(code_bytecode) == ABSENT
            ? (ptrdiff_t)(*(const int *)(frame + LAYOUT(frame_instruction))) *
                  LAYOUT(instruction_bytes)
            : pointer_at(frame, LAYOUT(frame_instruction)) - (code + LAYOUT(code_bytecode));
    if (frames)
      frames[depth] = (struct python_frame){code, (int)offset};
    depth++;
  }
  return depth;
}

static size_t names_in(const char *code, int tuple) {
  return tuple == ABSENT ? 0 : *(const size_t *)(pointer_at(code, tuple) + LAYOUT(object_size));
}

unsigned python_value_stack(uint64_t *objects, unsigned limit) {
  const char *frame = innermost_frame();
  struct python_frame running;
  if (!frame || !python_stack(&running, 1) ||
      (LAYOUT(frame_owner) != ABSENT && frame[LAYOUT(frame_owner)] >= LAYOUT(first_internal_owner)))
    return 0;
  size_t variables = names_in(running.code, LAYOUT(code_slot_names)) +
                     names_in(running.code, LAYOUT(code_cell_names)) +
                     names_in(running.code, LAYOUT(code_free_names));
  uint64_t first = (uintptr_t)frame + LAYOUT(frame_slots) + variables * sizeof *objects;
  while (limit && !memory_fetch(objects, first, limit * sizeof *objects))
    limit--;
  for (unsigned i = 0; i < limit; i++)
    objects[i] &= ~(uint64_t)LAYOUT(reference_flags);
  return limit;
}

uint64_t python_tuple_items(uint64_t tuple) { return tuple + LAYOUT(tuple_items); }

void *python_tracer(const void *thread) {
  return (void *)pointer_at(thread, LAYOUT(thread_tracer));
}

static struct python_text text_of(const char *string) {
  unsigned state = (unsigned char)string[LAYOUT(text_state)];
  unsigned unit = state >> 2 & 7;
  bool compact = state >> 5 & 1;
  bool ascii = state >> 6 & 1;
  if (!compact)
    return (struct python_text){"?", 1, 1};
  size_t length = *(const size_t *)(string + LAYOUT(object_size));
  return (struct python_text){string + (ascii ? LAYOUT(text_ascii) : LAYOUT(text_wide)),
                              MIN(length, LONGEST_TEXT) * unit, unit};
}

struct python_text python_file(const struct python_frame *frame) {
  return text_of(pointer_at(frame->code, LAYOUT(code_file)));
}

struct python_text python_function(const struct python_frame *frame) {
  return text_of(pointer_at(frame->code, LAYOUT(code_name)));
}

int python_line(const struct python_frame *frame) { return line_at(frame->code, frame->offset); }
