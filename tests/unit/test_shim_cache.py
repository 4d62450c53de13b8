"""Where the shim goes when the user's cache cannot be written, and what builds leave in it."""

import os
import tempfile
from pathlib import Path

import pytest

from mpidbg.build import shim
from mpidbg.errors import MpidbgError
from mpidbg.paths import build_folder


@pytest.fixture
def spare(tmp_path, monkeypatch):
    """The folder that is tried next. The MPI is made up, and its shim is an empty file."""

    def build(_, target):
        target.parent.mkdir()
        target.touch()

    Path("mpicc").write_text("#!/bin/sh\necho gcc -Iinclude\n")
    Path("mpicc").chmod(0o700)
    monkeypatch.setenv("MPIDBG_CACHE", str(tmp_path / "mpicc/cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(shim, "_build", build)
    return tmp_path / f"mpidbg.cache.{os.getuid()}"


def test_a_private_folder_is_used_and_announced_once(spare):
    said = []
    first, second = (shim.shim_for("./mpicc", said.append) for _ in range(2))
    assert first == second and spare in first.parents and spare.stat().st_mode & 0o777 == 0o700
    assert len(said) == 2 and f"so using {spare}" in said[0] and "building" in said[1]


@pytest.mark.parametrize("flaw", ["group may write", "others may write", "link", "file"])
def test_a_folder_that_another_user_could_fill_is_refused(spare, flaw):
    if flaw == "link":
        Path("elsewhere").mkdir(0o700)
        spare.symlink_to("elsewhere")
    elif flaw == "file":
        spare.touch(0o700)
    else:
        spare.mkdir()
        spare.chmod(0o720 if flaw == "group may write" else 0o702)
    with pytest.raises(MpidbgError, match="set MPIDBG_CACHE to a folder that you can write to"):
        shim.shim_for("./mpicc", print)


def test_only_the_folder_of_a_killed_build_is_swept():
    killed, running = Path("shim/mpidbg-build-killed"), Path("shim/mpidbg-build-running")
    for folder in killed, running:
        (folder / "objects").mkdir(parents=True)
    os.utime(killed, (0, 0))
    with build_folder(Path("shim/libmpidbg.so")) as own:
        assert own.is_dir()
    assert list(Path("shim").iterdir()) == [running]
