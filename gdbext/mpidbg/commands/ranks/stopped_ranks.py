"""Describes a rank of this gdb, for the user's gdb on another node to show."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import gdb

from ...cluster.gdb_stub import StoppedRank
from ...model.threads import creation_order
from ...read import procfs
from ...snapshot.gdb_interface import Target
from ..console import quietly
from .inferiors import keeping_selection, select_target

_REGISTER = re.compile(r'<reg name="(\w+)" bitsize="(\d+)"[^>]*? regnum="(\d+)"')
_BASIC_FEATURE = re.compile(r'<feature name="[^"]*\.(?:core|sse|fpu)".*?</feature>', re.DOTALL)
_RAW_VALUE = re.compile(r"^ *(\w+) .* 0x([0-9a-f]+) *$", re.MULTILINE)


class Description(NamedTuple):
    stopped: StoppedRank
    target: Target
    build_ids: dict[str, str | None]  # by path


def build_ids() -> dict[str, str | None]:
    """Of the files of the selected inferior."""
    files = gdb.selected_inferior().progspace.objfiles()
    return {one.username or "": one.build_id for one in files if not one.owner}


def _registers(thread: gdb.InferiorThread, layout: Sequence[tuple[str, str, str]]) -> bytes:
    thread.switch()
    values = dict(_RAW_VALUE.findall(quietly("maint print raw-registers")))
    return "".join(
        int(values[name], 16).to_bytes(int(bits) // 8, sys.byteorder).hex()
        if name in values
        else "xx" * (int(bits) // 8)
        for name, bits, _ in layout
    ).encode()


def _describe(target: Target, with_xml: bool) -> Description:
    select_target(target)
    pid, xml = target.pid, quietly("maint print xml-tdesc")
    features = xml if with_xml else "".join(_BASIC_FEATURE.findall(xml))
    layout = sorted(_REGISTER.findall(features), key=lambda register: int(register[2]))
    threads = {thread.ptid[1]: thread for thread in gdb.selected_inferior().threads()}
    tids = sorted(threads, key=lambda tid: creation_order(pid, tid))
    stopped = StoppedRank(
        target.rank,
        os.fsencode(procfs.executable(pid)),
        xml.encode() if with_xml else b"",
        {tid: _registers(threads[tid], layout) for tid in tids},
        Path(f"/proc/{pid}/auxv").read_bytes(),
        procfs.maps(pid),
    )
    return Description(stopped, target, build_ids())


def describe(targets: Sequence[Target], with_xml: bool) -> list[Description]:
    """A gdb that cannot read XML gets only the registers with which its own list starts."""
    with keeping_selection():
        return [_describe(target, with_xml) for target in targets]
