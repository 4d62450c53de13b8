#include "order/files.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/words.h"
#include "comms/comm.h"
#include "mpi/events.h"
#include "order/catching_up.h"
#include "order/file_data.h"
#include "order/log.h"
#include "types/datatype.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

struct logged_file {
  uint64_t object; /* 0 if it is not logged */
  bool is_atomic;  /* then MPI orders the writes itself */
  uint32_t filetype;
  struct file_view view;
};

enum { NO_PATH = 2 }; /* then only the ranks that opened it together are compared */

static struct scratch files; /* by the index of their record */

static struct logged_file *logged_file(uint32_t comm) {
  struct logged_file *file = (struct logged_file *)files.data + comm;
  return ((size_t)comm + 1) * sizeof *file <= files.bytes && file->object ? file : NULL;
}

static bool is_shared_by_nodes(const char *path) {
  static const uint32_t magic_numbers[] = {
      0x6969,     /* NFS */
      0x0bd00bd0, /* Lustre */
      0x47504653, /* GPFS */
      0x19830326, /* BeeGFS */
      0x00c36400, /* CephFS */
      0xaad7aaea, /* PanFS */
      0x20030528, /* OrangeFS */
  };
  struct statfs system;
  bool is_known = statfs(path, &system) == 0;
  for (size_t i = 0; is_known && i < COUNT_OF(magic_numbers); i++)
    if ((uint32_t)system.f_type == magic_numbers[i])
      return true;
  return false;
}

/* Equal wherever the same file is opened, and 0 for a device. The path keeps a new file apart from
 * a deleted one that had its inode, and the host keeps the nodes' own disks apart. */
static uint64_t identity_of(const char *name) {
  char path[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
  const char *after_prefix = strchr(name, ':'); /* as in ufs:/tmp/data */
  struct stat status;
  if (!(realpath(name, path) || (after_prefix && realpath(after_prefix + 1, path))) ||
      stat(path, &status) != 0)
    return NO_PATH;
  if (!S_ISREG(status.st_mode))
    return 0;
  uint64_t hash = hash_strong(hash_text(path), status.st_ino);
  if (is_shared_by_nodes(path))
    return hash | 1;
  gethostname(host, sizeof host - 1);
  return hash_strong(hash_strong(hash, status.st_dev), hash_text(host)) | 1;
}

SUBSCRIBER(files, on_file_opened)
(const struct call *call, MPI_File handle, const char *name, int mode) {
  if (level < MPIDBG_LEVEL_CHECK || !call->comm || mode & (MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL))
    return;
  int saved_errno = errno;
  uint64_t object = identity_of(name);
  errno = saved_errno;
  state_lock();
  uint32_t index = comm_find(FILE_KEY(handle));
  struct mpidbg_comm *comm = comm_at(index);
  if (index && object &&
      !scratch_reserve(&files, ((size_t)index + 1) * sizeof(struct logged_file))) {
    note_gap(MPIDBG_GAP_WRITES);
  } else if (index && object) {
    comm->object = object = object == NO_PATH ? comm->identity : object;
    if (comm->identity)
      catch_up();
    if (log_open(index, object, 1, 0))
      ((struct logged_file *)files.data)[index] = (struct logged_file){object, .view.unit = 1};
  }
  state_unlock();
}

SUBSCRIBER(files, on_comm_forgotten)(uint32_t comm) {
  struct logged_file *file = logged_file(comm);
  if (file) {
    datatype_drop(file->filetype);
    scratch_release(&file->view.before);
    *file = (struct logged_file){0};
  }
}

SUBSCRIBER(files, on_file_made_atomic)(const struct call *call, bool is_atomic) {
  state_lock();
  if (logged_file(call->comm))
    logged_file(call->comm)->is_atomic = is_atomic;
  state_unlock();
}

static bool set_filetype(struct logged_file *file, uint32_t index) {
  const struct mpidbg_datatype *type = datatype_at(index);
  datatype_drop(file->filetype);
  datatype_hold(file->filetype = index);
  file->view.runs = NULL;
  return index && (datatype_private(index)->dense ||
                   view_set_tile(&file->view, words_at(type->runs), type->run_count, type->size,
                                 type->extent));
}

SUBSCRIBER(files, on_file_view_set)
(const struct call *call, int64_t displacement, MPI_Datatype etype, MPI_Datatype filetype,
 const char *representation) {
  MPI_Count unit = 0;
  if (!action_log.is_on)
    return;
  mpi.Type_size_x(etype, &unit);
  /* In any other, a datatype may have another size than in memory. */
  bool is_native = !strcasecmp(representation, "native") || !strcasecmp(representation, "internal");
  state_lock();
  struct logged_file *file = logged_file(call->comm);
  if (file) {
    file->view.displacement = displacement;
    file->view.unit = set_filetype(file, datatype_find(filetype)) && is_native ? unit : 0;
  }
  state_unlock();
}

/* The end of a split collective has only the file to go by. */
enum { SPLIT_TICKET = 2 };

static bool is_compared(uint32_t comm, bool *has_gaps) {
  state_lock();
  bool answer = logged_file(comm) && !logged_file(comm)->is_atomic;
  *has_gaps = answer && logged_file(comm)->view.runs;
  state_unlock();
  return answer;
}

/* Negative if it is not known. */
static MPI_Offset pointer_of(MPI_File file) {
  MPI_Offset offset = -1;
  return mpi.File_get_position(file, &offset) == MPI_SUCCESS ? offset : -1;
}

/* ROMIO finds the pointer by walking the view from the start of the file, which would make a loop
 * of writes quadratic. So slow answers get only a share of the time. */
static MPI_Offset pointer_within_budget(MPI_File file) {
  enum { SLOW_NS = 10000, GRANT_NS = 100000000, SHARE = 50 };
  static _Atomic int64_t spent;
  int64_t before = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  if (spent > GRANT_NS + before / SHARE)
    return -1;
  MPI_Offset offset = pointer_of(file);
  int64_t taken = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - before;
  spent += taken > SLOW_NS ? taken : 0;
  return offset;
}

static struct mpidbg_action access_of(const struct call *call, const struct file_write *write,
                                      uint64_t object) {
  uint32_t ticket = write->is_split ? SPLIT_TICKET : 0;
  if (call->traits & CALL_POSTS)
    ticket = log_ticket((uintptr_t)write->buffer);
  return (struct mpidbg_action){.kind = MPIDBG_ACTION_ACCESS,
                                .access = MPIDBG_ACCESS_DATA,
                                .flags = ticket ? 0 : MPIDBG_IS_INSTANT,
                                .peer = MPIDBG_EVERY_RANK,
                                .object = object,
                                .site = call->record->site,
                                .call = call->record->call,
                                .ticket = ticket};
}

SUBSCRIBER(files, on_file_write)(const struct call *call, const struct file_write *write) {
  MPI_Offset offset = write->offset;
  bool has_gaps = false;
  if (!action_log.is_on || write->count <= 0 || !is_compared(call->comm, &has_gaps))
    return;
  int saved_errno = errno;
  struct file_data data = file_data_of(write->buffer, write->count, write->datatype);
  if (write->is_at_pointer && data.bytes) /* ROMIO's walk has no end in an empty view */
    offset = has_gaps ? pointer_within_budget(write->file) : pointer_of(write->file);
  int64_t start = 0;
  state_lock();
  const struct logged_file *file = logged_file(call->comm);
  if (file && data.bytes &&
      (!file->view.unit || __builtin_mul_overflow(offset, file->view.unit, &start) ||
       !file_data_log(&data, &file->view, start, access_of(call, write, file->object))))
    note_gap(MPIDBG_GAP_WRITES);
  state_unlock();
  file_data_release(&data);
  errno = saved_errno;
}

static void log_end(uint32_t comm, uint32_t ticket) {
  if (logged_file(comm))
    log_append_slowly((struct mpidbg_action){.kind = MPIDBG_ACTION_FINISH,
                                             .peer = MPIDBG_EVERY_RANK,
                                             .object = logged_file(comm)->object,
                                             .ticket = ticket});
}

SUBSCRIBER(files, on_file_write_ended)(const struct call *call) {
  state_lock();
  log_end(call->comm, SPLIT_TICKET);
  state_unlock();
}

void files_note_end(const struct request_private *request) {
  const struct mpidbg_arguments *arguments = &request->record->arguments;
  if (arguments->send.has & MPIDBG_HAS_DATA)
    log_end(id_index(arguments->comm), log_ticket(arguments->send.address));
}
