/* Logs one write to a file: its runs of bytes, each with an excerpt of its data. */
#ifndef MPIDBG_ORDER_FILE_DATA_H
#define MPIDBG_ORDER_FILE_DATA_H

#include "mpi/binding.h"
#include "order/file_view.h"

/* The data in the order in which it goes to the file. */
struct file_data {
  uintptr_t address; /* 0 if it cannot be had */
  int64_t bytes;     /* -1 if that is not known either */
  bool is_plain;
  void *copy;
};

/* Both without the lock. */
struct file_data file_data_of(const void *buffer, int64_t count, MPI_Datatype datatype);
void file_data_release(const struct file_data *data);

/* `access` has all but the bytes and the data. False if not all could be logged. With the lock. */
bool file_data_log(const struct file_data *data, const struct file_view *view, int64_t start,
                   struct mpidbg_action access);

#endif
