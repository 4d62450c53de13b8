/* Correct uses of the very ends of heap blocks, and of the limits that fences come near. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <aio.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "address_limit.h"
#include "scenarios.h"

static int is_all(const char *bytes, size_t count, char value) {
  while (count && bytes[count - 1] == value)
    count--;
  return !count;
}

static void strings(void) {
  for (size_t length = 0; length < 200; length++) {
    char *text = memset(malloc(length + 1), 'a', length + 1);
    text[length] = '\0';
    char *copy = strdup(text);
    EXPECT((uintptr_t)text % 16 == 0 && strlen(text) == length && !strchr(text, 'b') && !strcmp(text, copy));
    EXPECT(!memchr(text, 'b', length) && !strstr(text, "ab") && malloc_usable_size(text) > length);
    memset(copy, 0, malloc_usable_size(copy));
    snprintf(copy, length + 1, "%s", text);
    strncpy(copy, "a", length + 1);
    memmove(text + 1, text, length);
    free(text), free(copy);
  }
}

static void resizing(void) {
  size_t sizes[] = {1, 17, 4096, 5000, 3 << 20, 40 << 20, 4095, 33, 1 << 20, 7}, old = 0;
  char *block = NULL;
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; old = sizes[i++]) {
    block = realloc(block, sizes[i]);
    EXPECT(block && is_all(block, old < sizes[i] ? old : sizes[i], (char)i));
    memset(block, (int)i + 1, sizes[i]);
    EXPECT(!realloc(block, (size_t)1 << 46) && errno == ENOMEM && !realloc(block, SIZE_MAX - i));
    block[sizes[i] - 1] = (char)(i + 1);
  }
  free(realloc(block, 0));
  for (size_t bytes = 1; bytes < 1 << 20; bytes = 3 * bytes + 1) {
    EXPECT(is_all(block = calloc(bytes, 1), bytes, 0));
    free(memset(block, 1, bytes));
  }
}

static void alignments(void) {
  void *block = NULL;
  for (size_t alignment = 8; alignment <= 1 << 21; alignment *= 4) {
    for (size_t bytes = 1; bytes < 1 << 22; bytes = 37 * bytes + 5) {
      EXPECT(posix_memalign(&block, alignment, bytes) == 0 && (uintptr_t)block % alignment == 0);
      block = realloc(memset(block, 5, bytes), bytes + 9);
      EXPECT(is_all(block, bytes, 5));
      free(block);
    }
    EXPECT((uintptr_t)(block = aligned_alloc(alignment, alignment)) % alignment == 0);
    free(memset(block, 1, alignment));
  }
  EXPECT(posix_memalign(&block, 4, 8) == EINVAL && posix_memalign(&block, 24, 8) == EINVAL);
  EXPECT((uintptr_t)(block = valloc(10)) % getpagesize() == 0);
  free(block);
}

static void *system_calls(void *unused) {
  int ends[2], zeros = open("/dev/zero", O_RDONLY);
  char *block = memset(malloc(21), 1, 21);
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  EXPECT(read(zeros, block, 21) == 21 && is_all(block, 21, 0));
  EXPECT(write(ends[0], memset(block, 2, 21), 21) == 21 && recv(ends[1], memset(block, 0, 21), 21, 0) == 21 && block[20] == 2);
  EXPECT(readv(zeros, &(struct iovec){block, 21}, 1) == 21 && syscall(SYS_getrandom, block, 21, 0) == 21);
  volatile size_t more_than_comes = 1000;
  EXPECT(write(ends[0], block, 21) == 21 && read(ends[1], block, more_than_comes) == 21);
  close(zeros), close(ends[0]), close(ends[1]);
  free(block);
  return unused;
}

/* glibc starts a thread for this, past the shim. While it lasts, no tail is guarded. */
static void asynchronous(void) {
  char *block = memset(malloc(21), 1, 21);
  struct aiocb request = {.aio_fildes = open("/dev/zero", O_RDONLY), .aio_buf = block, .aio_nbytes = 21};
  EXPECT(aio_read(&request) == 0);
  while (aio_error(&request) == EINPROGRESS)
    free(malloc(1));
  EXPECT(aio_return(&request) == 21 && is_all(block, 21, 0));
  free(block);
}

static void in_threads(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, system_calls, NULL);
  system_calls(NULL);
  pthread_join(thread, NULL);
  int *counts = calloc(3, sizeof *counts);
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < 3000; i++) {
#pragma omp atomic
    counts[i % 3]++;
    free(memset(malloc(1 + i % 50), 0, 1 + i % 50));
  }
  EXPECT(counts[0] == 1000 && counts[2] == 1000);
  free(counts);
}

static void children(void) {
  char *block = memset(malloc(13), 1, 13);
  int status = 0;
  if (!fork()) {
    block[12] = 2;
    system_calls(NULL);
    free(block);
    _exit(0);
  }
  EXPECT(wait(&status) > 0 && status == 0 && block[12] == 1);
  FILE *output = popen("printf 0123456789abc", "r");
  EXPECT(read(fileno(output), block, 13) == 13 && block[12] == 'c' && pclose(output) == 0);
  free(block);
}

static volatile int *ticks;
static sigjmp_buf landing;

static void tick(int number) {
  int zeros = open("/dev/zero", O_RDONLY);
  EXPECT(read(zeros, (void *)&ticks[2], sizeof *ticks) == sizeof *ticks);
  close(zeros);
  ticks[0]++;
  if (number == SIGSEGV)
    siglongjmp(landing, 1);
}

static void handlers(void) {
  struct sigaction action = {.sa_handler = tick, .sa_flags = SA_RESTART}, old;
  sigfillset(&action.sa_mask);
  ticks = calloc(3, sizeof *ticks);
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  int turns = 0;
  for (; ticks[0] < 50; turns++)
    ticks[1]++;
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  EXPECT(ticks[1] == turns);
  /* The program's own protection of a block covers its tail, and faults there are the program's. */
  volatile char *page = valloc(100);
  sigaction(SIGSEGV, &action, &old);
  EXPECT(mprotect((void *)page, 100, PROT_READ) == 0);
  if (!sigsetjmp(landing, 1)) {
    page[99] = 1;
    EXPECT(0);
  }
  sigaction(SIGSEGV, &old, NULL);
  EXPECT(mprotect((void *)page, 100, PROT_READ | PROT_WRITE) == 0);
  page[99] = 1;
  free((void *)page);
}

static void messages(void) {
  for (int bytes = 3; bytes < 1 << 22; bytes = 31 * bytes + 2) {
    char *out = memset(malloc(bytes + 1), rank + 1, bytes), *in = malloc(bytes + 1);
    MPI_Request requests[2];
    MPI_Irecv(in, bytes, MPI_CHAR, other, 0, WORLD, &requests[0]);
    MPI_Isend(out, bytes, MPI_CHAR, other, 0, WORLD, &requests[1]);
    in[bytes] = out[bytes] = 7;
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(is_all(in, bytes, (char)(other + 1)) && in[bytes] == 7);
    free(out), free(in);
  }
}

/* The target computes while the other rank writes to the last bytes of its window. */
static void puts_from_afar(void) {
  enum { BYTES = 100003 };
  char *exposed = calloc(BYTES, 1), *source = memset(malloc(BYTES), 9, BYTES);
  MPI_Win window;
  MPI_Win_create(exposed, BYTES, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  if (rank == 0) {
    usleep(10000);
    MPI_Put(source, BYTES, MPI_CHAR, other, 0, BYTES, MPI_CHAR, window);
  } else {
    usleep(30000);
  }
  MPI_Win_fence(0, window);
  EXPECT(is_all(exposed, BYTES, rank == size - 1 ? 9 : 0));
  MPI_Win_free(&window);
  free(exposed), free(source);
}

/* A store to the tail tells another thread to free the block, whose memory is then used again. */
static void *take_over_blocks(void *slot) {
  for (int turn = 0; turn < 100; turn++) {
    char *block = NULL;
    while (!(block = __atomic_exchange_n((char **)slot, NULL, __ATOMIC_ACQUIRE)))
      sched_yield();
    while (!__atomic_load_n(&block[19], __ATOMIC_ACQUIRE))
      sched_yield();
    free(block);
    free(memset(malloc(28), 3, 28));
  }
  return NULL;
}

static void handing_over(void) {
  static char *slot;
  pthread_t thread;
  pthread_create(&thread, NULL, take_over_blocks, (void *)&slot);
  for (int turn = 0; turn < 100; turn++) {
    char *block = calloc(20, 1);
    __atomic_store_n(&slot, block, __ATOMIC_RELEASE);
    while (__atomic_load_n(&slot, __ATOMIC_ACQUIRE))
      sched_yield();
    __atomic_store_n(&block[19], 1, __ATOMIC_RELEASE);
  }
  pthread_join(thread, NULL);
}

static void deep_library(void) {
  char *first = malloc(10), *second = malloc(10);
  void *library = dlopen(getenv("LIBRARY"), RTLD_LAZY | RTLD_DEEPBIND);
  ((void (*)(char *, char *))dlsym(library, "take_over"))(first, second);
}

/* It is not relayed, and cannot take a fault. */
static void raw_handler(void) {
  struct {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
  } action;
  ticks = calloc(3, sizeof *ticks);
  syscall(SYS_rt_sigaction, SIGSEGV, NULL, &action, sizeof action.mask);
  action.handler = tick;
  action.flags &= ~(unsigned long)SA_SIGINFO;
  action.mask = 1 << (SIGSEGV - 1);
  syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof action.mask);
  raise(SIGUSR1);
  EXPECT(ticks[0] == 1);
}

static void threads_and_all(void) {
  strings(), resizing(), alignments(), system_calls(NULL), handing_over(), children(), handlers(), messages(), puts_from_afar();
  in_threads();
  if (getenv("LIBRARY"))
    deep_library();
  rank ? asynchronous() : raw_handler();
}

static void keep_blocks(int count) {
  for (int i = 0; i < count; i++)
    EXPECT(memset(malloc(40 + i % 1000), 1, 40) != NULL);
}

/* As many mappings as the kernel allows, but for a few. */
static void many_mappings(void) {
  long limit = 0, page = getpagesize();
  EXPECT(fscanf(fopen("/proc/sys/vm/max_map_count", "r"), "%ld", &limit) == 1);
  long count = (limit < 100000 ? limit : 100000) - 2000;
  keep_blocks(10000);
  char *pages = mmap(NULL, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long i = 0; i < count; i += 2)
    EXPECT(mprotect(pages + i * page, page, PROT_READ) == 0);
  keep_blocks(10000);
  munmap(pages, count * page);
}

static void little_room(void) {
  leave_room(32 << 20);
  keep_blocks(30000);
}

static void hot_tail(void) {
  volatile long *count = calloc(1, sizeof *count);
  while (*count < 100000000)
    ++*count;
}

SCENARIO_MAIN(SCENARIO(threads_and_all), SCENARIO(many_mappings), SCENARIO(little_room), SCENARIO(hot_tail))
