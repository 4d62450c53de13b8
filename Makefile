# Each target installs what it needs on Debian: system packages, and a virtual environment in .venv.

PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
BIN := .venv/bin
# A test spends part of its time waiting for its job, so there are more workers than cores.
WORKERS ?= 3
SIDE_BY_SIDE = $(MAKE) --no-print-directory --jobs=2 --keep-going

CHECK_PACKAGES := gcc g++ libc6-dev elfutils clang-format
RUN_PACKAGES := gcc g++ gfortran gdb elfutils openmpi-bin libopenmpi-dev tmux
TEST_PACKAGES := clang-tidy git mpich libmpich-dev python3-mpi4py python3-numpy \
	lammps lammps-examples hpcc scalapack-mpi-test chromium libjemalloc2 libtcmalloc-minimal4 \
	valgrind valgrind-mpi openssh-server openssh-client munge slurmctld slurmd slurm-client \
	libpetsc-real-dev libhdf5-openmpi-dev pkg-config iproute2 procps python3-clustershell python3-tqdm \
	musl-tools bubblewrap
BENCH_PACKAGES := time

C_FILES = $(shell find cshim gdbext tests examples -name '*.[ch]' -o -name '*.cpp')

.PHONY: demo check test lint format matrix coverage bench clean
.PHONY: quick-lint quick-tests tidy all-tests environment check-environment test-environment

demo: environment
	@examples/demo $(BIN)/mpidbg

check: check-environment
	@$(SIDE_BY_SIDE) quick-lint quick-tests

test: test-environment
	@$(MAKE) --no-print-directory quick-lint
	@$(SIDE_BY_SIDE) tidy all-tests

lint: test-environment
	@$(SIDE_BY_SIDE) quick-lint tidy

format: check-environment
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@clang-format -i $(C_FILES)

matrix: test-environment
	scripts/matrix $(ROWS) -- -n $(WORKERS) $(TESTS)

coverage: test-environment
	scripts/coverage -n $(WORKERS) $(TESTS)

bench: test-environment
	@scripts/install-packages $(BENCH_PACKAGES)
	$(BIN)/python -m tests.bench $(SECTIONS)

clean:
	rm -rf .venv build dist gdbext/*.egg-info .mypy_cache .ruff_cache

# The steps of those targets.

quick-lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@clang-format --dry-run -Werror $(C_FILES)
	$(BIN)/mypy -p mpidbg
	$(BIN)/mypy scripts/*.py
	$(BIN)/mypy gdbext/mpidbg.py

quick-tests:
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'not slow' tests/unit tests/shim

# It takes the time that the tests leave idle.
tidy:
	nice $(BIN)/python scripts/tidy.py

all-tests:
	$(BIN)/pytest -q -n $(WORKERS) $(TESTS)

environment: .venv/installed
	@scripts/install-packages $(RUN_PACKAGES)

check-environment: .venv/tools
	@scripts/install-packages $(CHECK_PACKAGES)

test-environment: environment check-environment
	@scripts/install-packages $(TEST_PACKAGES)
	@scripts/install-tools openmpi5 mpich5 glibc

.venv/installed: setup.cfg pyproject.toml
	@scripts/install-packages python3-venv
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -q -e .
	@touch $@

.venv/tools: scripts/requirements.txt .venv/installed
	@$(BIN)/pip install -q -r scripts/requirements.txt
	@touch $@
