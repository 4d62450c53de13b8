"""What a process runs on and with, without what may be a secret."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path

from ...model import Setting
from ...model.secrets import Secrets, is_listed
from .. import procfs
from .discovery import RankProcess
from .secrets import environment_of, variables_of

_ADDR_NO_RANDOMIZE = 0x0040000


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
    setting, variables = Setting(), variables_of(process)
    command = [] if process.core else procfs.command_line(process.pid)
    if process.state:
        setting.mpi = " ".join(process.state.text(process.state.header.library).split())
    if not process.core:
        setting.limits = procfs.limits(process.pid)
        if (personality := procfs.personality(process.pid)) is not None:
            setting.randomised = procfs.randomises() and not personality & _ADDR_NO_RANDOMIZE

    def complete() -> Setting:
        secrets = Secrets([*os.environ.items(), *variables])
        setting.command = secrets.mask_command(command)
        if not process.core:
            _add_machine(setting)
        setting.libraries = {image.module.path: image.module.build_id for image in space.images()}
        setting.environment = {
            name: secrets.mask(value) if is_listed(name) else None
            for name, value in sorted(environment.items())
        }
        return setting

    return complete
