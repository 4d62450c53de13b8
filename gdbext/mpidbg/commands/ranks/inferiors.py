"""Attaches gdb to ranks, one inferior each, and moves between them."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import threading
from collections.abc import Iterator
from itertools import chain, dropwhile

import gdb

from ...errors import MpidbgError
from ...phrases import ALREADY_DEBUGGED
from ...read import procfs
from ...read.symbols.owners import frame_owner
from ...snapshot.gdb_interface import Target
from ...snapshot.hidden_gdbs import wait_for_turn
from ..console import quietly, settings
from .moved_sources import use_files_of

_DEEPEST = 256
SILENCE = {
    "confirm": "off",
    "pagination": "off",
    "print thread-events": "off",
    "print inferior-events": "off",
    "suppress-cli-notifications": "on",
}


_cores: dict[str, gdb.Inferior] = {}


def inferior_of(pid: int) -> gdb.Inferior | None:
    return next((inferior for inferior in gdb.inferiors() if inferior.pid == pid), None)


def inferior_for(target: Target) -> gdb.Inferior | None:
    """Cores from several nodes may have equal pids."""
    inferior = _cores.get(target.core) if target.core else inferior_of(target.pid)
    return inferior if inferior and inferior.is_valid() and inferior.pid else None


def _refusal(pid: int, error: gdb.error) -> str:
    if not procfs.process(pid):
        return "it has ended"
    if tracer := procfs.tracer(pid):
        return f"process {tracer} {ALREADY_DEBUGGED}; quit that first"
    if "not permitted" not in str(error):
        return " ".join(str(error).split())
    if scope := procfs.ptrace_scope():
        remedy = "start it with `mpidbg run`" if scope == 1 else "ask your administrator for 1"
        return f"ptrace is refused, as kernel.yama.ptrace_scope is {scope}; {remedy}"
    return "ptrace is refused; in a container, allow it with --cap-add=SYS_PTRACE"


def _select_empty_inferior(options: str = "") -> None:
    empty = inferior_of(0)
    if empty is None:
        quietly(f"add-inferior {options}")
        empty = inferior_of(0) or gdb.selected_inferior()
    quietly(f"inferior {empty.num}")
    quietly("file")  # or gdb would keep the program that it last had


def leave_cleanly_on_sigterm() -> None:
    """On SIGTERM during `continue`, gdb 13 and older exit without detaching, and the ranks die of
    the breakpoints left in them. `quit` does detach."""
    if hasattr(gdb, "Thread") or signal.getsignal(signal.SIGTERM):  # gdb 14, or done before
        return
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told)
    signal.signal(signal.SIGTERM, lambda *_: None)  # it would run only when Python does

    def leave() -> None:
        gdb.execute("set confirm off")
        gdb.execute("quit")

    def listen() -> None:
        while os.read(heard, 1)[0] != signal.SIGTERM:
            pass
        gdb.post_event(leave)

    # gdb needs its signals in its main thread.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    threading.Thread(target=listen, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def attach_to(pid: int) -> None:
    if inferior_of(pid):
        return
    with settings(SILENCE):
        try:
            _select_empty_inferior()
            wait_for_turn([pid])
            use_files_of(pid)
            quietly(f"attach {pid}")
        except gdb.error as error:
            if not inferior_of(pid):
                raise MpidbgError(_refusal(pid, error)) from error


def _plain_name(path: str) -> str:
    """gdb's releases each quote file names in their own way."""
    if re.fullmatch(r"[\w/.+-]+", path, re.ASCII):
        return path
    return f"/proc/{os.getpid()}/fd/{os.open(path, os.O_RDONLY)}"  # gdb reopens it at will


def load_core(target: Target) -> None:
    if inferior_for(target) or not target.core:
        return
    with settings(SILENCE):
        try:
            _select_empty_inferior("-no-connection")  # gdb 13 dies of sharing that of a core
            if target.program:
                quietly(f"file {_plain_name(target.program)}")
            quietly(f"core-file {_plain_name(target.core)}")
        except gdb.error as error:
            if not gdb.selected_inferior().pid:
                raise MpidbgError(" ".join(str(error).split())) from error
    _cores[target.core] = gdb.selected_inferior()


def adopt_core() -> str | None:
    """The path of the core that the user has given gdb, if that is what it has."""
    found = re.search(r"^Local core dump file:\n\s*`(.*)',\s", quietly("info files"), re.MULTILINE)
    if found:
        _cores[found[1]] = gdb.selected_inferior()
    return found[1] if found else None


def detach_from(pid: int) -> None:
    inferior = inferior_of(pid)
    if inferior:
        with settings(SILENCE):
            quietly(f"inferior {inferior.num}")
            quietly("detach")


@contextlib.contextmanager
def keeping_selection() -> Iterator[None]:
    inferior, thread = gdb.selected_inferior(), gdb.selected_thread()
    frame = gdb.selected_frame() if thread and thread.is_stopped() else None
    try:
        yield
    finally:
        if thread and thread.is_valid():
            thread.switch()
            if frame and frame.is_valid():
                frame.select()
        elif inferior.is_valid():
            with settings(SILENCE):
                quietly(f"inferior {inferior.num}")


def frames() -> Iterator[gdb.Frame]:
    """Of the selected thread, innermost first, for as far as they can be read."""
    with contextlib.suppress(gdb.error):
        frame: gdb.Frame | None = gdb.newest_frame()
        for _ in range(_DEEPEST):
            if frame is None:
                return
            yield frame
            frame = frame.older()


def is_users(frame: gdb.Frame) -> bool:
    # At the first instruction of an inlined call, the caller's line is already the callee's.
    # But an inlined function's own symbol has the place of its call.
    function = frame.function() if frame.type() != gdb.INLINE_FRAME else None
    symtab = function.symtab if function else frame.find_sal().symtab
    module = gdb.solib_name(int(frame.pc())) or gdb.selected_inferior().progspace.filename
    return symtab is not None and frame_owner(module, symtab.fullname(), frame.name()) == "user"


def stack_pointer(frame: gdb.Frame) -> int:
    try:
        return int(frame.read_register("sp"))
    except gdb.error:
        return 0


def select_thread(inferior: gdb.Inferior, tid: int, crash: tuple[int, int] | None = None) -> None:
    """And in it the innermost frame of the user's own, where their variables are."""
    threads = sorted(inferior.threads(), key=lambda thread: (thread.ptid[1] != tid, thread.num))
    threads[0].switch()
    if threads[0].is_stopped():
        # A handler of the user's may lie above the crash.
        beneath = dropwhile(
            lambda frame: (int(frame.pc()), stack_pointer(frame)) != crash, frames()
        )
        candidates = chain(beneath if crash else (), frames())
        next(filter(is_users, candidates), gdb.newest_frame()).select()


def select_target(target: Target) -> None:
    inferior = inferior_for(target)
    if inferior is None:
        raise MpidbgError(
            "not attached" if target.core or procfs.process(target.pid) else "has ended"
        )
    select_thread(inferior, target.tid, target.crash_place)
