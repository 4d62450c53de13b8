/* Where the fields of CPython's structures lie, in 64-bit builds with the GIL.
 *
 * The shim reads its own thread's frames with these, and read/cpython/ parses this table to read a
 * process from outside. They were printed with offsetof() from each version's own headers, and
 * tests/jobs/test_python_reader.py tries them on the real interpreter. -1 stands for a field that a
 * version lacks.
 *
 * From 3.13 the first three move between releases, so the interpreter publishes them at the start
 * of _PyRuntime. Their rows then say where it does so.
 */
#ifndef MPIDBG_CONTRACT_CPYTHON_H
#define MPIDBG_CONTRACT_CPYTHON_H

// clang-format off
#define MPIDBG_CPYTHON(FIELD) \
  FIELD(minor,                  8,   9,  10,  11,  12,  13,  14) \
  FIELD(runtime_interpreters,  32,  32,  32,  40,  40,  40,  40) \
  FIELD(interpreter_next,       0,   0,   0,   0,   0,  64,  64) \
  FIELD(interpreter_threads,    8,   8,   8,  16,  72,  72,  72) \
  FIELD(thread_next,            8,   8,   8,   8,   8,   8,   8) \
  FIELD(thread_pthread,       176, 176, 176, 152, 136, 152, 152) \
  FIELD(thread_tid,            -1,  -1,  -1, 160, 144, 160, 160) \
  FIELD(thread_tracer,         64,  64,  64,  72,  72,  88,  88) /* c_tracefunc */ \
  FIELD(thread_frame,          24,  24,  24,  56,  56,  72,  72) \
  FIELD(cframe_frame,          -1,  -1,  -1,   8,   0,  -1,  -1) /* if the above is a _PyCFrame */ \
  FIELD(object_frame,          -1,  -1,  -1,  24,  24,  24,  24) /* of a PyFrameObject */ \
  FIELD(frame_previous,        24,  24,  24,  48,   8,   8,   8) \
  FIELD(frame_code,            32,  32,  32,  32,   0,   0,   0) \
  FIELD(frame_instruction,    104, 104,  96,  56,  56,  56,  56) \
  FIELD(instruction_bytes,      1,   1,   2,  -1,  -1,  -1,  -1) /* if the above is an index */ \
  FIELD(frame_owner,           -1,  -1,  -1,  69,  70,  70,  74) \
  FIELD(first_internal_owner,  -1,  -1,  -1,   3,   3,   3,   3) /* the interpreter's own frames */ \
  FIELD(reference_flags,        0,   0,   0,   0,   0,   0,   3) /* in a frame's pointers */ \
  FIELD(frame_globals,         48,  48,  48,   8,  24,  24,  24) \
  FIELD(frame_namespace,       56,  56,  56,  24,  40,  40,  40) /* f_locals */ \
  FIELD(frame_slots,          360, 360, 352,  72,  72,  72,  80) /* localsplus */ \
  FIELD(code_flags,            36,  36,  36,  48,  48,  48,  48) \
  FIELD(code_arguments,        16,  16,  16,  56,  52,  52,  52) /* three counts */ \
  FIELD(code_file,            104, 104, 104, 112, 112, 112, 112) \
  FIELD(code_name,            112, 112, 112, 120, 120, 120, 120) \
  FIELD(code_first_line,       40,  40,  40,  72,  68,  68,  68) \
  FIELD(code_line_table,      120, 120, 120, 136, 136, 136, 136) \
  FIELD(code_used_names,       64,  64,  64,  32,  32,  32,  32) /* co_names */ \
  FIELD(code_slot_names,       72,  72,  72,  96,  96,  96,  96) \
  FIELD(code_cell_names,       88,  88,  88,  -1,  -1,  -1,  -1) /* later among the above */ \
  FIELD(code_free_names,       80,  80,  80,  -1,  -1,  -1,  -1) \
  FIELD(code_bytecode,         -1,  -1,  -1, 184, 192, 200, 208) \
  FIELD(object_type,            8,   8,   8,   8,   8,   8,   8) \
  FIELD(object_size,           16,  16,  16,  16,  16,  16,  16) /* also of a str and a dict */ \
  FIELD(object_managed_dict,   -1,  -1,  -1,  24,  24,  24,  24) /* before the object */ \
  FIELD(type_dealloc,          48,  48,  48,  48,  48,  48,  48) \
  FIELD(type_shared_keys,      -1,  -1,  -1, 872, 880, 880, 880) /* ht_cached_keys */ \
  FIELD(text_state,            32,  32,  32,  32,  32,  32,  32) \
  FIELD(text_ascii,            48,  48,  48,  48,  40,  40,  40) /* the characters, if all ASCII */ \
  FIELD(text_wide,             72,  72,  72,  72,  56,  56,  56) /* and otherwise */ \
  FIELD(tuple_items,           24,  24,  24,  24,  24,  24,  32) \
  FIELD(keys_count,            32,  32,  32,  24,  24,  24,  24) /* dk_nentries */ \
  FIELD(keys_indices,          40,  40,  40,  32,  32,  32,  32) \
  FIELD(values_items,           0,   0,   0,   0,   0,   8,   8) \
  FIELD(function_name,         64,  64,  32,  32,  32,  32,  32)
// clang-format on

#endif
