"""Runs each PROPERTY of this folder's C files on the shim's real sources, under sanitizers.

TEST_SEEDS=N tries that many seeds in place of two. With TEST_COVERAGE set, the program is built
with --coverage in $TEST_COVERAGE/shim/properties, where gcov then finds its counts.
"""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mpidbg.build.compiler import C_FLAGS
from tests.support.machine import ROOT
from tests.support.processes import run

SHIM = ROOT / "cshim"
TESTS = sorted(Path(__file__).parent.glob("*.c"))
PROPERTIES = [name for test in TESTS for name in re.findall(r"PROPERTY\((\w+)\)", test.read_text())]
SEEDS = range(int(os.environ.get("TEST_SEEDS", "2")))
COMPILER = os.environ.get("TEST_CC", "gcc")
EMULATOR = os.environ.get("TEST_EMULATOR", "").split()
FLAGS = [
    *C_FLAGS,
    *("-O1", "-g1", "-Wall", "-Wextra", "-Werror", "-iquote", SHIM),
    *("-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
]


def with_modules_of(sources):
    """Adds the source of each of the shim's headers that they include, directly or not."""
    found = list(sources)
    for path in found:
        for name in re.findall(r'#include "(\w+/\w+)\.h"', path.read_text()):
            module = SHIM / f"{name}.h", SHIM / f"{name}.c"
            found += [file for file in module if file.exists() and file not in found]
    return [path for path in found if path.suffix == ".c"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder, flags = tmp_path_factory.mktemp("properties"), FLAGS
    if coverage := os.environ.get("TEST_COVERAGE"):
        folder, flags = (
            Path(coverage, "shim", "properties", str(os.getpid())),
            [*FLAGS, "--coverage"],
        )
        folder.mkdir(parents=True)

    def gcc(target, *arguments):
        done = run([COMPILER, *flags, *arguments, "-o", folder / target])
        assert done.returncode == 0, done.stderr
        return folder / target

    def compile_one(source):
        return gcc(f"{source.parent.name}-{source.stem}.o", "-c", source)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return gcc("properties", *pool.map(compile_one, with_modules_of(TESTS)))


@pytest.mark.parametrize("name", PROPERTIES)
def test_property(program, name):
    for seed in SEEDS:
        # LeakSanitizer needs ptrace, which a container may forbid.
        done = run([*EMULATOR, program, name, seed], env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert done.returncode == 0, f"seed {seed}\n{done.stdout[-100:]}{done.stderr}"
