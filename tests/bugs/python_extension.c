// For python_failures.py.
void store(int address) {
  int *cell = (int *)(long)address;
  *cell = 1; // STORE
}
