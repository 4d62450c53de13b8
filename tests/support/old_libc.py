"""Builds programs for glibc 2.28, as an older container has it."""

import os
from pathlib import Path

from tests.support.machine import MPICH_5, OLD_GLIBC
from tests.support.processes import run
from tests.support.programs import source

SYSROOT = Path(OLD_GLIBC, f"{os.uname().machine}-conda-linux-gnu/sysroot")
(LOADER,) = (SYSROOT / "lib64").glob("ld-linux-*")


def build_for_old_glibc(name, *flags):
    folders = f"{SYSROOT}/lib64", f"{SYSROOT}/usr/lib64", f"{MPICH_5}/lib"
    linking = [f"-Wl,--dynamic-linker={LOADER},--disable-new-dtags", f"-B{SYSROOT}/usr/lib64"]
    linking += [word for folder in folders for word in (f"-L{folder}", f"-Wl,-rpath,{folder}")]
    compiling = f"--sysroot={SYSROOT}", "-g", "-pthread", f"-I{MPICH_5}/include"
    done = run(["gcc", *compiling, source(name), *linking, *flags, "-ldl", "-o", "old"])
    assert done.returncode == 0, done.stderr
    return "./old"
