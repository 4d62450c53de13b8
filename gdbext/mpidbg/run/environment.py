"""The environment in which the user's command runs under the shim."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..build.shim import LIBRARY_NAME
from ..cluster.job_folder import create_rendezvous
from ..read import procfs
from ..read.processes.job_folders import JobFolder
from ..read.state.options import SET_BY_RUN, SET_BY_USER, shim_variables
from .options import RunOptions, Steering


def _steering_variables(steering: Steering) -> dict[str, str]:
    rank, call = map(str, steering.stop_at) if steering.stop_at else ("", "")
    return shim_variables(
        CHOICES=steering.choices or "",
        REPLAY=steering.replay or "",
        SEED=steering.seed is not None and str(steering.seed),
        STOP_CALL=call,
        STOP_RANK=rank,
        SYNC_COLLECTIVES=steering.sync_collectives,
        TRACE=steering.trace or "",
        TRACE_LIMIT=str(steering.trace_limit) if steering.trace else "",
    )


def job_environment(shim: Path, folder: JobFolder, options: RunOptions) -> dict[str, str]:
    cache = shim.parent.parent
    if re.search(r"[ :$]", str(shim)):  # LD_PRELOAD has no way to quote these
        (folder.path / LIBRARY_NAME).symlink_to(shim)
        shim = folder.path / LIBRARY_NAME
    given = procfs.environment(os.getpid())  # without what Python's start-up adds
    others = [p for p in re.split("[ :]", given.get("LD_PRELOAD", "")) if LIBRARY_NAME not in p]
    settings = {
        "LD_PRELOAD": str(shim),
        # Otherwise AddressSanitizer refuses to start behind any preloaded library.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{given.get('ASAN_OPTIONS', '')}".rstrip(":"),
        **{name: value for name, value in given.items() if name in SET_BY_USER},
        **shim_variables(
            JOB=str(folder.path),
            LEVEL=options.level,
            ALL_TRAPS=options.all_traps,
            HELD_START=options.held_start and str(os.getpid()),
            HELD_ABORT=options.cores or bool(options.scripts),
            KEEP_GOING=options.keep_going,
            LEAKS=options.leaks,
            NANS=options.nans,
            NO_ASLR=options.no_aslr,
            REDZONES=options.redzones,
            SYNC_SENDS=options.sync_sends,
            UNINITIALIZED=options.uninitialized,
            WATCH_BY_SITE=bool(options.watch_sites),
            WATCH_SIZE=options.watch_size is not None and str(options.watch_size),
        ),
        **_steering_variables(options.steering),
    }
    rendezvous = create_rendezvous(folder, cache, settings)
    return {
        **{name: value for name, value in given.items() if name not in SET_BY_RUN},
        **settings,
        **shim_variables(HOSTS=str(rendezvous or "")),
        "LD_PRELOAD": ":".join(filter(None, [str(shim), *others])),
    }
