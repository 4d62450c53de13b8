"""What a process runs on and with, without what may be a secret."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from ..model import Setting
from . import procfs
from .discovery import RankProcess

WITHHELD = "(withheld)"
_ADDR_NO_RANDOMIZE = 0x0040000
_TELLING_PREFIX = 8
# Only settings that are known to steer a run keep their values.
_STEERING = re.compile(
    r"(OMPI_MCA|PRTE_MCA|MPIR_CVAR|MPICH|I_MPI|MV2|UCX|FI|PSM\d?|G?OMP|KMP|MKL|OPENBLAS|MALLOC"
    r"|GFORTRAN|FOR|MPIDBG)_\w+|LD_(LIBRARY_PATH|PRELOAD)|GLIBC_TUNABLES|(PYTHON)?PATH|LANG|LC_\w+"
    r"|LOADEDMODULES|CUDA_VISIBLE_DEVICES|SLURM_(JOB_ID|STEP_ID|JOB_NODELIST|NTASKS|MEM_PER_\w+)"
)
_SECRET = re.compile(
    "key|token|secret|passw|passphrase|cred|auth|cookie|jwt|uuid|_ur[il]|proxy|precondition",
    re.IGNORECASE,
)


def environment_of(process: RankProcess) -> dict[str, str]:
    return process.core.environment if process.core else procfs.environment(process.pid)


def without_secrets(text: str, environment: Mapping[str, str]) -> str:
    """For a variable or an argument, which may hold the value of one in the environment."""
    secrets = (value for name, value in environment.items() if _SECRET.search(name))
    starts = (value[:_TELLING_PREFIX] for value in secrets if len(value) >= _TELLING_PREFIX)
    return WITHHELD if any(start in text for start in starts if start[0] != "/") else text


def _command(pid: int, environment: Mapping[str, str]) -> list[str]:
    words = procfs.command_line(pid)
    hidden = []
    for before, word in zip(["", *words], words):
        name, equals, _ = word.partition("=")
        if equals and _SECRET.search(name):
            hidden.append(f"{name}={WITHHELD}")
        elif before.startswith("-") and "=" not in before and _SECRET.search(before):
            hidden.append(WITHHELD)
        else:
            hidden.append(without_secrets(word, environment))
    return hidden


def _add_machine(setting: Setting) -> None:
    first = os.fsdecode(Path("/proc/cpuinfo").read_bytes()).partition("\n\n")[0]
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)$", first, re.MULTILINE))
    system = os.uname()
    setting.host, setting.kernel = system.nodename, f"{system.release} {system.machine}"
    setting.cpu = cpu.get("model name") or f"part {cpu.get('CPU part', 'unknown')}"
    setting.cpu_features = cpu.get("flags") or cpu.get("Features", "")


def note_setting(process: RankProcess) -> Callable[[], Setting]:
    """Takes what ends with the process now. The rest waits, as most runs never need it."""
    environment, space = environment_of(process), process.space()
    setting = Setting()
    if process.state:
        setting.mpi = " ".join(process.state.text(process.state.header.library).split())
    if not process.core:
        setting.command, setting.limits = (
            _command(process.pid, environment),
            procfs.limits(process.pid),
        )
        if (personality := procfs.personality(process.pid)) is not None:
            setting.randomised = procfs.randomises() and not personality & _ADDR_NO_RANDOMIZE

    def complete() -> Setting:
        if not process.core:
            _add_machine(setting)
        setting.libraries = {image.module.path: image.module.build_id for image in space.images()}
        setting.environment = {
            name: without_secrets(value, environment)
            if _STEERING.fullmatch(name) and not _SECRET.search(name)
            else None
            for name, value in sorted(environment.items())
        }
        return setting

    return complete
