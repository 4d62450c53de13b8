"""The environment in which the user's command runs under the shim."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..build.shim import LIBRARY_NAME
from ..cluster.job_folder import create_rendezvous
from ..read import procfs
from ..read.folders import JobFolder
from .options import RunOptions


def job_environment(shim: Path, folder: JobFolder, options: RunOptions) -> dict[str, str]:
    cache = shim.parent.parent
    if re.search(r"[ :$]", str(shim)):  # LD_PRELOAD has no way to quote these
        (folder.path / LIBRARY_NAME).symlink_to(shim)
        shim = folder.path / LIBRARY_NAME
    given = procfs.environment(os.getpid())  # without what Python's start-up adds
    others = [p for p in re.split("[ :]", given.get("LD_PRELOAD", "")) if LIBRARY_NAME not in p]
    switches = {
        "MPIDBG_WATCH_BY_SITE": options.watch_sites,
        "MPIDBG_KEEP_GOING": options.keep_going,
        "MPIDBG_SYNC_SENDS": options.sync_sends,
        "MPIDBG_REDZONES": options.redzones,
        "MPIDBG_NO_ASLR": options.no_aslr,
        "MPIDBG_HELD_START": options.held_start,
        "MPIDBG_HELD_ABORT": options.cores or options.scripts,
    }
    settings = {
        **{name: str(os.getpid()) for name, wanted in switches.items() if wanted},
        "LD_PRELOAD": str(shim),
        # Otherwise AddressSanitizer refuses to start behind any preloaded library.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{given.get('ASAN_OPTIONS', '')}".rstrip(":"),
        "MPIDBG_JOB": str(folder.path),
        "MPIDBG_LEVEL": options.level,
    }
    rendezvous = create_rendezvous(folder, cache, settings)
    return {
        **{name: value for name, value in given.items() if name not in (*switches, "MPIDBG_HOSTS")},
        **settings,
        **({"MPIDBG_HOSTS": str(rendezvous)} if rendezvous else {}),
        "LD_PRELOAD": ":".join(filter(None, [str(shim), *others])),
    }
