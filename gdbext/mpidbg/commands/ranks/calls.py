"""Keeps gdb from running the ranks when the user has asked only to look at them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import gdb

from ...errors import MpidbgError
from ..console import settings

_MAY_CALL = "may-call-functions"

_allowed_before: list[bool] = []  # for each no_calls() that is open, so the first is the user's
_during_calls: list[contextlib.ExitStack] = []


@contextlib.contextmanager
def no_calls() -> Iterator[None]:
    """Asked for the address of a constant array, gdb would call malloc in the rank to make one."""
    _allowed_before.append(bool(gdb.parameter(_MAY_CALL)))
    try:
        with settings({_MAY_CALL: "off"}):
            yield
    finally:
        _allowed_before.pop()


def users_calls() -> contextlib.AbstractContextManager[None]:
    """Within no_calls(), for where gdb runs a command or a condition of the user's."""
    return settings({_MAY_CALL: "on"} if any(_allowed_before[:1]) else {})


@contextlib.contextmanager
def in_condition() -> Iterator[None]:
    """gdb 13 hangs, or crashes and takes the job along, if a condition calls while others run."""
    try:
        gdb.parameter("indirect-call-timeout")  # it came with the cure, in gdb 15
        is_safe = True
    except RuntimeError:
        is_safe = sum(bool(one.pid) for one in gdb.inferiors()) < 2
    try:
        with contextlib.nullcontext() if is_safe else no_calls():
            yield
    except gdb.error as error:
        if is_safe or _MAY_CALL not in str(error):
            raise
        raise MpidbgError(
            "with several ranks, a condition can call a function only in gdb 15 or later"
        ) from None


def _call_alone(event: object) -> None:
    """The setting that makes `continue` run all ranks would also run them during `print f()`."""
    if isinstance(event, gdb.InferiorCallPreEvent):
        _during_calls.append(contextlib.ExitStack())
        if not gdb.selected_thread().is_running():  # or it is the condition of a breakpoint
            _during_calls[-1].enter_context(settings({"schedule-multiple": "off"}))
    elif _during_calls:
        _during_calls.pop().close()


gdb.events.inferior_call.connect(_call_alone)
