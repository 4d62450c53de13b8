/* Optimised, it crashes at the first instruction of a function inlined from a system header. */
static inline int get(int *box);

__attribute__((noinline)) int twice(int *box) { return 2 * get(box); }

int main(int argc, char **argv) {
  volatile int box = 3;
  return twice((int *)argv[argc]) + box;
}

#line 1 "/usr/include/box.h"
static inline int get(int *inner) { return *inner; }
