// What generated programs need besides MPI: data to send, and checks of what arrives.
// Nothing here calls MPI, so each call has a line of its own in the program.
#pragma once

#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Where `count` elements of a datatype lie, in a buffer that has `room` for at least as many.
struct layout {
  long count, room, extent, true_end, pieces;
  const int (*piece)[2]; // offset and size, in the order of the type's signature
};

enum number { INT, LONG, FLOAT, DOUBLE };
enum operation { SUM, MAX, MIN };

extern const int spins;
extern _Atomic int wrong_results;

#define REQUIRE(...) require((__VA_ARGS__), __LINE__)
void require(int condition, int line);

// A heap block that is freed when its variable goes out of scope.
#define OWNED __attribute__((cleanup(free_owned)))
void free_owned(void *variable);

// A heap block with not a byte to spare. The data of block i come from key + i * step.
char *blank(const struct layout *layout, int blocks);
char *filled(const struct layout *layout, int blocks, int key, int step);
// Also whether the gaps are untouched.
int holds(const char *buffer, const struct layout *layout, int blocks, int key, int step);

// What a rank contributes to a reduction, and whether a buffer has that of ranks 0 to `last`.
void *numbers(enum number type, int count, int rank, int key);
int is_reduced(const void *buffer, enum number type, int count, enum operation operation, int last, int key);
