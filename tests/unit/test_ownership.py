"""Which code is the user's, and which a library's."""

import shutil
from pathlib import Path

from mpidbg.analysis.library_calls import differing_calls
from mpidbg.model import Frame, Site
from mpidbg.read.symbols.owners import (
    script_owner,
    script_owners,
)

DEBIANS = "/usr/lib/python3/dist-packages"


def test_python_packages_go_by_their_metadata():
    site = Path("lib/python3.11/site-packages").resolve()
    files = {
        "fetched-1.dist-info/RECORD": "fetched/a.py,,\n",
        "built-1.dist-info/RECORD": "built/a.py,,\n",
        "built-1.dist-info/direct_url.json": "{}",
        "conda-1.dist-info/RECORD": "conda/a.py,,\n",
        "conda-1.dist-info/direct_url.json": "{}",
        "conda-1.dist-info/INSTALLER": "conda\n",
    }
    owners = {"fetched": "library", "conda": "library"}
    owners |= dict.fromkeys(["built", "copied", "mpi4py"], "user")
    for name, text in (files | {f"{package}/a.py": "" for package in owners}).items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    assert {package: script_owner(f"{site}/{package}/a.py") for package in owners} == owners
    assert script_owner(f"{DEBIANS}/numpy/core/numeric.py") == "library"
    assert script_owner(f"{DEBIANS}/mpi4py/run.py") == "mpi"
    assert script_owner(shutil.__file__) == "library"
    run_as_program = [f"{DEBIANS}/numpy/core/numeric.py", f"{site}/fetched/a.py", "<frozen runpy>"]
    assert script_owners(run_as_program) == ["library", "user", "library"]


def test_library_calls_are_named_only_if_they_differ():
    def through(*functions):
        inner = [Frame(name, module="libpetsc.so", owner="library") for name in functions]
        return Site([*inner, Frame("main", "a.c", 3, "a")])

    norm, direct = through("inner", "VecNorm", "__pyx_pw_norm"), through()
    assert differing_calls([(0, norm, "MPI_Bcast"), (1, norm, "MPI_Allreduce")]) is None
    assert differing_calls([(0, direct, "MPI_Bcast"), (1, direct, "MPI_Allreduce")]) is None
    both = differing_calls([(0, norm, "MPI_Allreduce"), (1, direct, "MPI_Barrier")])
    assert both == "rank 0 is in VecNorm, and rank 1 in MPI_Barrier"
