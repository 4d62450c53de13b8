/* Never run: its calls are looked up in the binary. It is C++ too, and needs no header. */
void outside(int *values);

static inline __attribute__((always_inline)) void inlined(void) {
  int pair[2] = {0};
  outside(pair); // INLINED
}

__attribute__((noinline)) static void leaves_by_a_jump(int *values) {
  outside(values); // JUMP
}

int caller(void) {
  int grid[3][200] = {{0}};
  inlined();                 // CALLER
  leaves_by_a_jump(grid[0]); // TAIL CALLER
  return grid[1][1];
}
