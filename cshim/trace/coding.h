/* How the events of a trace are compressed. The shim and mpidbg/trace/kernel.c share this.
 *
 * A loop repeats itself, so each shape remembers its latest words and the shape that came next. An
 * event is one byte with a bit for each word that has changed, and one for a shape that is not the
 * expected one. The shape's number follows if so, and then each changed word XOR its old value.
 */
#ifndef MPIDBG_TRACE_CODING_H
#define MPIDBG_TRACE_CODING_H

#include "contract/trace.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { NEW_SHAPE = 1 << MPIDBG_WORD_COUNT, LONGEST_NUMBER = 9 };
enum { LONGEST_EVENT = 1 + (1 + MPIDBG_WORD_COUNT) * LONGEST_NUMBER };

static inline bool is_posting(uint64_t step) {
  return step == MPIDBG_STEP_CALL || step == MPIDBG_STEP_START;
}

static inline bool is_match(uint64_t step) {
  return step == MPIDBG_STEP_RECEIVED || step == MPIDBG_STEP_FOUND;
}

/* Starts zeroed. That of shape 0 stands for the start. */
struct shape_memory {
  uint64_t words[MPIDBG_WORD_COUNT];
  uint64_t successor;
};

/* The lowest bit that is set tells the length, and a zero byte stands before a whole word. It may
 * overwrite LONGEST_NUMBER bytes. */
static inline uint8_t *put_number(uint8_t *at, uint64_t number) {
  unsigned bytes = (70 - __builtin_clzll(number | 1)) / 7;
  if (bytes > sizeof number) {
    *at++ = 0;
    bytes = sizeof number;
  } else {
    number = (number << 1 | 1) << (bytes - 1);
  }
  memcpy(at, &number, sizeof number);
  return at + bytes;
}

/* NULL if it does not end by `end`. */
static inline const uint8_t *get_number(const uint8_t *at, const uint8_t *end, uint64_t *number) {
  if (at >= end)
    return NULL;
  bool is_whole = !*at;
  ptrdiff_t bytes = is_whole ? (ptrdiff_t)sizeof *number : __builtin_ctz(*at) + 1;
  at += is_whole;
  if (end - at < bytes)
    return NULL;
  *number = 0;
  if (end - at >= (ptrdiff_t)sizeof *number)
    memcpy(number, at, sizeof *number);
  else
    memcpy(number, at, bytes);
  if (!is_whole)
    *number = *number << (64 - 8 * bytes) >> (64 - 7 * bytes);
  return at + bytes;
}

static inline uint8_t *put_event(uint8_t *start, struct shape_memory *memories, uint32_t previous,
                                 uint32_t shape, const uint64_t words[MPIDBG_WORD_COUNT]) {
  uint8_t *at = start + 1;
  unsigned changes = 0;
  if (memories[previous].successor != shape) {
    memories[previous].successor = shape;
    changes = NEW_SHAPE;
    at = put_number(at, shape);
  }
  uint64_t *old = memories[shape].words;
#pragma GCC unroll 7
  for (int i = 0; i < MPIDBG_WORD_COUNT; i++)
    if (words[i] != old[i]) {
      changes |= 1 << i;
      at = put_number(at, words[i] ^ old[i]);
      old[i] = words[i];
    }
  *start = changes;
  return at;
}

struct decoder {
  const uint8_t *at, *chunk_end, *end;
  struct shape_memory *memories;
  uint32_t shapes; /* how many memories there are */
  uint32_t shape;  /* of the latest event, whose words are in its memory */
};

static inline struct decoder decoder_of(const uint8_t *file, size_t bytes,
                                        struct shape_memory *memories, uint32_t shapes) {
  size_t header_bytes = sizeof(struct mpidbg_trace_header);
  const uint8_t *start = file + (bytes < header_bytes ? bytes : header_bytes);
  return (struct decoder){start, start, file + bytes, memories, shapes, 0};
}

/* Makes the next chunk the decoder's own, or as much of it as there is. Returns its kind. */
static inline unsigned next_chunk(struct decoder *decoder) {
  struct mpidbg_chunk chunk;
  if (decoder->end - decoder->chunk_end < (ptrdiff_t)sizeof chunk)
    return MPIDBG_CHUNK_NONE;
  memcpy(&chunk, decoder->chunk_end, sizeof chunk);
  decoder->at = decoder->chunk_end + sizeof chunk;
  decoder->chunk_end =
      chunk.bytes < decoder->end - decoder->at ? decoder->at + chunk.bytes : decoder->end;
  return chunk.kind;
}

static inline uint32_t end_of_events(struct decoder *decoder) {
  decoder->at = decoder->chunk_end = decoder->end;
  return decoder->shape = 0;
}

/* Returns its shape, or 0 for good where the events end or make no sense. */
static inline uint32_t next_event(struct decoder *decoder) {
  while (decoder->at == decoder->chunk_end) {
    unsigned kind = next_chunk(decoder);
    if (kind == MPIDBG_CHUNK_NONE)
      return end_of_events(decoder);
    if (kind != MPIDBG_CHUNK_EVENTS)
      decoder->at = decoder->chunk_end;
  }
  const uint8_t *at = decoder->at;
  unsigned changes = *at++;
  uint64_t *shape = &decoder->memories[decoder->shape].successor;
  if (changes & NEW_SHAPE)
    at = get_number(at, decoder->chunk_end, shape);
  if (!at || !*shape || *shape >= decoder->shapes)
    return end_of_events(decoder);
  uint64_t *words = decoder->memories[*shape].words;
  for (changes &= NEW_SHAPE - 1; changes; changes &= changes - 1) {
    uint64_t change = 0;
    if (!(at = get_number(at, decoder->chunk_end, &change)))
      return end_of_events(decoder);
    words[__builtin_ctz(changes)] ^= change;
  }
  decoder->at = at;
  return decoder->shape = (uint32_t)*shape;
}

#endif
