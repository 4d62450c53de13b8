#include "base/world.h"

#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST = 64 };

struct launcher {
  const char *key; /* the variable that tells its jobs apart */
  const char *more[2];
  const char *rank[2], *size[2];
};

/* Where one launcher has set the keys of several rows, the first has the say on rank and size. */
static const struct launcher launchers[] = {
    {"PALS_APID", {0}, {"PALS_RANKID", "PMI_RANK"}, {"PMI_SIZE"}},
    {"FLUX_JOB_ID", {0}, {"FLUX_TASK_RANK", "PMI_RANK"}, {"FLUX_JOB_SIZE", "PMI_SIZE"}},
    /* Open MPI 4 draws 16 bits for its namespace, so its launcher's address must help. */
    {"PMIX_NAMESPACE",
     {"OMPI_MCA_orte_hnp_uri"},
     {"PMIX_RANK"},
     {"OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}},
    {"SLURM_STEP_ID", {"SLURM_JOB_ID", "PMI_JOBID"}, {"PMI_RANK"}, {"PMI_SIZE"}},
};
static const char *const pmi_rank[2] = {"PMI_RANK", "PMI_ID"};
static const char *const pmi_size[2] = {"PMI_SIZE"};

static pid_t parent_of(pid_t pid) { return (pid_t)process_stat(pid, STAT_PARENT); }

/* Whether that process was started with this one's value. False for another user's. */
static bool shares(pid_t pid, const char *name) {
  char value[160];
  const char *own = getenv(name);
  return own && process_variable(pid, name, value, sizeof value) &&
         strncmp(value, own, sizeof value - 1) == 0;
}

static int number(const char *name, int otherwise) {
  const char *text = name ? getenv(name) : NULL;
  return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static int number_in(const char *const names[2], int otherwise) {
  return number(names[0], number(names[1], otherwise));
}

static void add(struct world *world, const char *word) {
  size_t used = strlen(world->name);
  if (word)
    snprintf(world->name + used, sizeof world->name - used, "%s%s", used ? " " : "", word);
}

static void add_number(struct world *world, const char *label, uint64_t value) {
  char text[48];
  snprintf(text, sizeof text, "%s %llu", label, (unsigned long long)value);
  add(world, text);
}

static void add_process(struct world *world, const char *label, pid_t pid) {
  add_number(world, label, pid);
  add_number(world, "since", process_start_time(pid));
}

static const char *option_in(const char *words, size_t length, const char *option) {
  const char *found = memmem(words, length, option, strlen(option) + 1);
  return found ? found + strlen(option) + 1 : NULL;
}

/* Its place among the children, oldest first, or with no `child` the pid of the one at `place`. */
static long among_children(pid_t parent, pid_t child, long place) {
  char chunk[256];
  snprintf(chunk, sizeof chunk, "task/%d/children", parent);
  int fd = process_open(parent, chunk);
  long found = -1;
  long pid = 0;
  long count = 0;
  for (ssize_t got; fd >= 0 && (got = read(fd, chunk, sizeof chunk)) > 0;)
    for (ssize_t i = 0; i < got; i++) {
      if (chunk[i] == ' ' && (child ? pid == child : count == place))
        found = child ? count : pid;
      count += chunk[i] == ' ';
      pid = chunk[i] == ' ' ? 0 : 10 * pid + chunk[i] - '0';
    }
  if (fd >= 0)
    close(fd);
  return found;
}

/* MPICH 5 has the parents' proxy start a spawned world too, one rank after another. If all of them
 * are on this node, the first tells their world from any other. */
static void name_spawned(struct world *world, pid_t proxy, pid_t child) {
  add_number(world, "spawned", world->size);
  long place = among_children(proxy, child, 0) - number("MPI_LOCALRANKID", 0);
  long first = number("MPI_LOCALNRANKS", 0) == world->size ? among_children(proxy, 0, place) : -1;
  if (first > 0)
    add_process(world, "from", (pid_t)first);
}

/* Hydra names no job in the environment. MPICH's proxies on all nodes are given the address of one
 * launcher, and Intel's a UUID. A world with proxies of its own has another group. */
static bool name_by_proxy(struct world *world, pid_t pid, pid_t child) {
  char words[1024];
  size_t length = process_read(pid, "cmdline", words, sizeof words);
  if (!strstr(words, "pmi_proxy"))
    return false;
  const char *address = option_in(words, length, "--control-port");
  const char *group = option_in(words, length, "--pgid");
  add(world, "hydra");
  if (address || getenv("I_MPI_HYDRA_UUID"))
    add(world, address ? address : getenv("I_MPI_HYDRA_UUID"));
  else
    add_process(world, "proxy", pid);
  add(world, group ? group : getenv("HYDRA_BSTRAP_PGID"));
  bool has_port = getenv("PMI_PORT") && !shares(pid, "PMI_PORT");
  world->rank = number_in((const char *[]){has_port ? "PMI_ID" : "PMI_RANK", "PMIX_RANK"}, -1);
  world->size = has_port ? 0 : number_in(pmi_size, 0);
  if (number("PMI_SPAWNED", 0))
    name_spawned(world, pid, child);
  return true;
}

static bool name_by_variables(struct world *world, pid_t pid) {
  for (const struct launcher *row = launchers; row < launchers + COUNT_OF(launchers); row++) {
    if (!getenv(row->key) || shares(pid, row->key))
      continue;
    add(world, getenv(row->key));
    for (size_t i = 0; i < COUNT_OF(row->more) && row->more[i]; i++)
      add(world, getenv(row->more[i]));
    world->rank = world->rank < 0 ? number_in(row->rank, -1) : world->rank;
    world->size = world->size ? world->size : number_in(row->size, 0);
  }
  return world->name[0];
}

/* Any other launcher that speaks PMI. Its id may be that of a whole allocation. */
static void name_by_pmi(struct world *world, pid_t launcher) {
  world->rank = number_in(pmi_rank, -1);
  world->size = number_in(pmi_size, 0);
  if (getenv("PMI_JOBID") && !shares(launcher, "PMI_JOBID"))
    add(world, getenv("PMI_JOBID"));
  else
    add_process(world, "launcher", launcher);
  add_number(world, "of", world->size);
}

static pid_t pmi_server(void) {
  struct ucred server = {0};
  socklen_t bytes = sizeof server;
  getsockopt(number("PMI_FD", -1), SOL_SOCKET, SO_PEERCRED, &server, &bytes);
  return server.pid;
}

static bool may_be_launched(void) {
  for (size_t i = 0; i < COUNT_OF(launchers); i++)
    if (getenv(launchers[i].key))
      return true;
  return number_in(pmi_rank, -1) >= 0;
}

void world_find(struct world *world) {
  int saved_errno = errno;
  *world = (struct world){.rank = -1};
  pid_t child = getpid();
  pid_t pid = getppid();
  for (int depth = may_be_launched() ? 0 : DEEPEST; depth < DEEPEST; depth++) {
    if (name_by_proxy(world, pid, child) || name_by_variables(world, pid) || !pid)
      break;
    if (pid == pmi_server()) {
      name_by_pmi(world, pid);
      break;
    }
    child = pid;
    pid = parent_of(pid);
  }
  if (!world->name[0] && number_in(pmi_rank, -1) >= 0)
    name_by_pmi(world, getppid());
  if (!world->name[0])
    add_process(world, "alone", getpid());
  errno = saved_errno;
}

static bool is_running(pid_t pid, uint64_t start_time) {
  return process_start_time(pid) == start_time &&
         process_stat(pid, STAT_RESIDENT_PAGES); /* of which a zombie has none */
}

static bool descends_from(pid_t ancestor) {
  pid_t pid = getppid();
  for (int depth = 0; pid && pid != ancestor && depth < DEEPEST; depth++)
    pid = parent_of(pid);
  return pid == ancestor;
}

void world_claim_rank(struct world *world, const char *directory) {
  char path[PATH_MAX];
  char holder[64];
  snprintf(path, sizeof path, "%s/claims", directory);
  if (world->rank < 0 || (mkdir(path, 0700) != 0 && errno != EEXIST))
    return;
  unsigned long long hash = hash_bytes(0, world->name, strlen(world->name));
  unsigned turn = 0;
  for (;; turn++) {
    snprintf(path, sizeof path, "%s/claims/%llx.%d.%u", directory, hash, world->rank, turn);
    snprintf(holder, sizeof holder, "%d %llu", getpid(),
             (unsigned long long)process_start_time(getpid()));
    if (symlink(holder, path) == 0 || errno != EEXIST)
      break;
    char *rest = memset(holder, 0, sizeof holder);
    pid_t pid =
        readlink(path, holder, sizeof holder - 1) > 0 ? (pid_t)strtol(holder, &rest, 10) : 0;
    if (!pid || pid == getpid() || !is_running(pid, strtoull(rest, NULL, 10)))
      continue;
    if (descends_from(pid)) { /* a rank has started an MPI program of its own */
      add_process(world, "child", getpid());
      return;
    }
    if (turn)
      add_number(world, "turn", turn);
    snprintf(path, sizeof path, "%s/%llx.%u.shared", directory, hash, turn);
    int ignored = symlink(world->name, path);
    (void)ignored;
    return;
  }
  if (turn)
    add_number(world, "turn", turn);
}
