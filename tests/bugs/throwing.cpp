// An exception that no handler takes, in an OpenMP region or through a noexcept function.
#include <string>
#include <vector>

static int look_up(int index) {
  std::vector<int> table(4);
  return table.at(index);
}

static int promise(int index) noexcept {
  std::string name(40, 'x');
  return look_up(index);
}

void solve(const std::string &name, int *nowhere) {
#pragma omp parallel num_threads(1)
  *nowhere = name.size();
}

int main(int argc, char **argv) {
  if (argc > 1)
    solve(argv[1], nullptr);
  return promise(9);
}
