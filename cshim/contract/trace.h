/* A trace: one append-only file for each rank. docs/traces.md explains it.
 *
 * Users keep traces, so unlike the rest of the contract, THIS IS A STORED FORMAT. Add only at the
 * end of an enum, and raise MPIDBG_TRACE_FORMAT for any change that an older reader would misread.
 *
 * The file is a header, and then chunks. A chunk defines something before any event names it. The
 * rank writes through a mapping, and raises the last chunk's `bytes` after each whole event, so all
 * that lies within that is good even if the rank was killed. Zeros follow it then.
 */
#ifndef MPIDBG_CONTRACT_TRACE_H
#define MPIDBG_CONTRACT_TRACE_H

#include <stdint.h>

#define MPIDBG_TRACE_MAGIC 0x546762646970d489
#define MPIDBG_TRACE_FORMAT 1
#define MPIDBG_TRACE_SHAPES 131072
#define MPIDBG_TRACE_MODULUS 268435399 /* a prime */
#define MPIDBG_TRACE_PLAIN_BYTES 32    /* data up to this size is kept as it is */
#define MPIDBG_TRACE_SUM_SHIFT 16
#define MPIDBG_TRACE_SCALE_SHIFT 47
#define MPIDBG_TRACE_CENTRE_BITS 12

struct mpidbg_trace_header {
  uint64_t magic;
  uint32_t format;
  int32_t rank;
  int32_t size;
  uint32_t checksum; /* Adler-32 of the fields above */
};

enum mpidbg_chunk_kind {
  MPIDBG_CHUNK_NONE,
  MPIDBG_CHUNK_EVENTS, /* see trace/coding.h */
  MPIDBG_CHUNK_SHAPE,  /* they are numbered from 1 */
  MPIDBG_CHUNK_SITE,
  MPIDBG_CHUNK_MODULE,
  MPIDBG_CHUNK_THREADS, /* empty. A thread other than the traced one has called MPI */
  MPIDBG_CHUNK_END,
};

struct mpidbg_chunk {
  uint16_t kind;     /* enum mpidbg_chunk_kind */
  uint16_t bytes;    /* that follow */
  uint32_t checksum; /* Adler-32 of those; 0 while events are still added */
};

enum mpidbg_trace_ending { MPIDBG_ENDING_FINALIZED, MPIDBG_ENDING_LIMIT, MPIDBG_ENDING_DISK };

struct mpidbg_trace_end {
  uint32_t ending; /* enum mpidbg_trace_ending */
  int32_t error;   /* errno */
};

/* Then its path, as a struct mpidbg_text. */
struct mpidbg_trace_module {
  uint32_t id;
  uint16_t is_python;
  uint16_t build_id_bytes;
  uint8_t build_id[32];
};

/* Then its frame words, and for each Python frame a 32-bit line and two of struct mpidbg_text. */
struct mpidbg_trace_site {
  uint32_t id;
  uint16_t depth;
  uint16_t python_depth;
};

enum mpidbg_step {
  MPIDBG_STEP_CALL,     /* with what it hands to MPI. A poll has one only if it finds something */
  MPIDBG_STEP_START,    /* of a persistent request; otherwise like the call that it stands for */
  MPIDBG_STEP_RECEIVED, /* a message */
  MPIDBG_STEP_FOUND,    /* a message, by a probe */
  MPIDBG_STEP_RESULT,   /* of a collective, a read or a one-sided operation */
  MPIDBG_STEP_PICK,     /* MPI_Waitany or its kin has completed the request at place `amount` */
  MPIDBG_STEP_IDLE,     /* `amount` polls have found nothing */
};

enum mpidbg_mark {
  MPIDBG_MARK_DATA = 1,
  MPIDBG_MARK_SENDS = 2, /* a message */
  MPIDBG_MARK_JOINS = 4, /* a collective */
  MPIDBG_MARK_ANY_SOURCE = 8,
  MPIDBG_MARK_ANY_TAG = 16,
  MPIDBG_MARK_REQUEST = 32, /* the call posts one, or the event completes one */
  MPIDBG_MARK_POLLS = 64,
};

enum mpidbg_content { MPIDBG_CONTENT_BYTES, MPIDBG_CONTENT_INTEGERS, MPIDBG_CONTENT_REALS };

/* What all events of one kind from one stack have in common. Then the name of the call. */
struct mpidbg_shape {
  uint32_t site;
  uint32_t comm_size;
  uint8_t step;    /* enum mpidbg_step */
  uint8_t marks;   /* bits of enum mpidbg_mark */
  uint8_t op;      /* enum mpidbg_op */
  uint8_t content; /* enum mpidbg_content */
  uint32_t width;  /* of a number, in bytes */
};

/* An event is a shape and these words. */
enum mpidbg_word {
  MPIDBG_WORD_PEER,   /* enum mpidbg_party; of a collective, its root */
  MPIDBG_WORD_TAG,    /* plus 1, or 0 for any or none; of a collective, its communicator */
  MPIDBG_WORD_AMOUNT, /* in bytes */
  /* Data is kept in the next four as it is, or else as this summary. Its units are its numbers if
   * they have 8 bytes, and else its 32-bit words. */
  MPIDBG_WORD_CHECKSUM, /* the sum of the units, modulo MPIDBG_TRACE_MODULUS */
  MPIDBG_WORD_LOCATOR,  /* the same, with each unit multiplied by its place */
  MPIDBG_WORD_SUM,      /* of its numbers: a double, shifted right */
  MPIDBG_WORD_SPREAD,   /* the sum of their sizes likewise, above the centre of their weight */
  MPIDBG_WORD_COUNT,
};

/* A message that was received or found has no data, since its send has that, but these. */
enum mpidbg_match_word {
  MPIDBG_MATCH_SOURCE = 3,    /* its rank in the communicator */
  MPIDBG_MATCH_OVERTAKEN = 4, /* how many wildcards were posted after its own */
};

/* A file that is named like the trace, with .inferred added, has one of these for each wildcard
 * request that never completed, but must have taken a certain message. */
struct mpidbg_inferred_match {
  uint64_t wildcard; /* its number among the rank's, from 1 */
  int32_t rank;      /* in MPI_COMM_WORLD */
  int32_t tag;
};

enum mpidbg_party {
  MPIDBG_PARTY_NONE, /* of a receive: it was cancelled */
  MPIDBG_PARTY_ANY,
  MPIDBG_PARTY_NULL,
  MPIDBG_PARTY_FOREIGN, /* of another world */
  MPIDBG_PARTY_RANK_0,  /* and so on, in MPI_COMM_WORLD */
};

#endif
