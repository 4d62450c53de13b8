# Each target does its own set-up on Debian: system packages, and a virtual environment in .venv.

PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
BIN := .venv/bin

BASE_PACKAGES := gcc g++ gfortran gdb openmpi-bin libopenmpi-dev tmux python3-venv
TEST_PACKAGES := clang-format clang-tidy git mpich libmpich-dev python3-mpi4py python3-numpy \
	lammps lammps-examples hpcc scalapack-mpi-test chromium libjemalloc2 libtcmalloc-minimal4 \
	valgrind valgrind-mpi openssh-server openssh-client munge slurmctld slurmd slurm-client \
	libpetsc-real-dev libhdf5-openmpi-dev pkg-config iproute2 procps python3-clustershell musl-tools
BENCH_PACKAGES := elfutils time

C_FILES = $(shell find cshim tests examples -name '*.[ch]' -o -name '*.cpp')

.PHONY: demo test bench lint format matrix environment test-environment clean

demo: environment
	@examples/demo $(BIN)/mpidbg

test: lint
	$(BIN)/pytest -q -n 3

bench: test-environment
	@scripts/install-packages $(BENCH_PACKAGES)
	$(BIN)/python -m tests.bench $(SECTIONS)

lint: test-environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p mpidbg
	$(BIN)/mypy scripts/*.py
	$(BIN)/mypy gdbext/mpidbg.py
	clang-format --dry-run -Werror $(C_FILES)
	$(BIN)/python scripts/tidy.py

format: test-environment
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	clang-format -i $(C_FILES)

matrix: test-environment
	scripts/matrix

environment:
	@scripts/install-packages $(BASE_PACKAGES)
	@$(MAKE) --no-print-directory -s .venv/installed

test-environment: environment
	@scripts/install-packages $(TEST_PACKAGES)
	@scripts/install-tools openmpi5 mpich5 glibc
	@$(MAKE) --no-print-directory -s .venv/tools

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/tools: scripts/requirements.txt .venv/installed
	$(BIN)/pip install -q -r scripts/requirements.txt
	touch $@

clean:
	rm -rf .venv build dist gdbext/*.egg-info .mypy_cache .ruff_cache
