#include "stack/python.h"

#include "base/state_file.h"
#include "stack/module.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { ABSENT = -1 };

/* Offsets in 64-bit release builds, printed with offsetof() from each version's own headers. */
struct layout {
  int minor;
  struct {
    int frame;        /* PyThreadState's `frame`, `cframe` or `current_frame` */
    int cframe_frame; /* _PyCFrame's `current_frame`, where the thread points at one of those */
  } thread;
  struct {
    int previous, code, instruction;
    int owner;       /* ABSENT: every frame is a real one */
    int index_bytes; /* the unit of `instruction`, where that is an index and not a pointer */
  } frame;
  struct {
    int file, name;
    int bytecode; /* ABSENT: it is an object of its own, and `instruction` is an index */
  } code;
  struct {
    int ascii, wide; /* the sizes of PyASCIIObject and PyCompactUnicodeObject */
  } text;
};

static const struct layout layouts[] = {
    {
        .minor = 8,
        .thread = {.frame = 24, .cframe_frame = ABSENT},
        .frame =
            {.previous = 24, .code = 32, .instruction = 104, .owner = ABSENT, .index_bytes = 1},
        .code = {.file = 104, .name = 112, .bytecode = ABSENT},
        .text = {.ascii = 48, .wide = 72},
    },
    {
        .minor = 9,
        .thread = {.frame = 24, .cframe_frame = ABSENT},
        .frame =
            {.previous = 24, .code = 32, .instruction = 104, .owner = ABSENT, .index_bytes = 1},
        .code = {.file = 104, .name = 112, .bytecode = ABSENT},
        .text = {.ascii = 48, .wide = 72},
    },
    {
        .minor = 10,
        .thread = {.frame = 24, .cframe_frame = ABSENT},
        .frame = {.previous = 24, .code = 32, .instruction = 96, .owner = ABSENT, .index_bytes = 2},
        .code = {.file = 104, .name = 112, .bytecode = ABSENT},
        .text = {.ascii = 48, .wide = 72},
    },
    {
        .minor = 11,
        .thread = {.frame = 56, .cframe_frame = 8},
        .frame = {.previous = 48, .code = 32, .instruction = 56, .owner = 69},
        .code = {.file = 112, .name = 120, .bytecode = 184},
        .text = {.ascii = 48, .wide = 72},
    },
    {
        .minor = 12,
        .thread = {.frame = 56, .cframe_frame = 0},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70},
        .code = {.file = 112, .name = 120, .bytecode = 192},
        .text = {.ascii = 40, .wide = 56},
    },
    {
        .minor = 13,
        .thread = {.frame = 72, .cframe_frame = ABSENT},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70},
        .code = {.file = 112, .name = 120, .bytecode = 200},
        .text = {.ascii = 40, .wide = 56},
    },
    {
        .minor = 14,
        .thread = {.frame = 72, .cframe_frame = ABSENT},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 74},
        .code = {.file = 112, .name = 120, .bytecode = 208},
        .text = {.ascii = 40, .wide = 56},
    },
};

enum {
  OBJECT_TYPE = 8,
  TYPE_DEALLOC = 48,
  TEXT_LENGTH = 16,
  TEXT_STATE = 32,
  FIRST_INTERNAL_OWNER = 3, /* from here on, frames that the interpreter makes for itself */
  LONGEST_TEXT = 4096,
};

bool python_present;

static const struct layout *layout;
static void *code_type;
static void (*next_free_code)(void *);
static uint32_t deaths[1024]; /* of code objects, by a hash of the address */
static int (*is_initialized)(void);
static const char *(*this_thread)(void);
static int (*line_at)(const void *code, int offset);

static const char *pointer_at(const char *object, int offset) {
  return *(const char *const *)(object + offset);
}

static const struct layout *layout_for(const char *version) {
  /* Builds without the GIL have a larger object header. */
  if (strncmp(version, "3.", 2) != 0 || strstr(version, "free-threading"))
    return NULL;
  /* Before 3.13, so have those that trace references. From 3.14 every build has this symbol. */
  long minor = strtol(version + 2, NULL, 10);
  if (minor < 13 && dlsym(RTLD_DEFAULT, "_Py_ForgetReference"))
    return NULL;
  for (size_t i = 0; i < COUNT_OF(layouts); i++)
    if (layouts[i].minor == minor)
      return &layouts[i];
  return NULL;
}

static void *find_interpreter(void) {
  const char *(*version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
  if (version) {
    layout = layout_for(version());
    code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    line_at = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    python_present = layout && code_type && is_initialized && this_thread && line_at;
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
  void (**dealloc)(void *) = (void (**)(void *))((char *)code_type + TYPE_DEALLOC);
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
  const char *frame = thread ? pointer_at(thread, layout->thread.frame) : NULL;
  return frame && layout->thread.cframe_frame != ABSENT
             ? pointer_at(frame, layout->thread.cframe_frame)
             : frame;
}

unsigned python_stack(struct python_frame *frames, unsigned limit) {
  unsigned depth = 0;
  for (const char *frame = innermost_frame(); frame && depth < limit;
       frame = pointer_at(frame, layout->frame.previous)) {
    if (layout->frame.owner != ABSENT && frame[layout->frame.owner] >= FIRST_INTERNAL_OWNER)
      continue;
    /* From 3.14 the reference carries flags in its low bits. */
    const char *code =
        (const char *)((uintptr_t)pointer_at(frame, layout->frame.code) & ~(uintptr_t)3);
    if (!code || pointer_at(code, OBJECT_TYPE) != code_type)
      break;
    ptrdiff_t offset =
        layout->code.bytecode == ABSENT
            ? (ptrdiff_t)(*(const int *)(frame + layout->frame.instruction)) *
                  layout->frame.index_bytes
            : pointer_at(frame, layout->frame.instruction) - (code + layout->code.bytecode);
    frames[depth++] = (struct python_frame){code, (int)offset};
  }
  return depth;
}

static struct python_text text_of(const char *string) {
  unsigned state = (unsigned char)string[TEXT_STATE];
  unsigned unit = state >> 2 & 7;
  bool compact = state >> 5 & 1;
  bool ascii = state >> 6 & 1;
  if (!compact)
    return (struct python_text){"?", 1, 1};
  size_t length = *(const size_t *)(string + TEXT_LENGTH);
  return (struct python_text){string + (ascii ? layout->text.ascii : layout->text.wide),
                              MIN(length, LONGEST_TEXT) * unit, unit};
}

struct python_text python_file(const struct python_frame *frame) {
  return text_of(pointer_at(frame->code, layout->code.file));
}

struct python_text python_function(const struct python_frame *frame) {
  return text_of(pointer_at(frame->code, layout->code.name));
}

int python_line(const struct python_frame *frame) { return line_at(frame->code, frame->offset); }
