"""The options that trace a run, replay one, or choose other orders for it."""

from __future__ import annotations

import argparse
import os
import re
import secrets

from ..errors import UsageError
from ..run.options import TRACE_LIMIT, Steering, StopAt
from ._options import Parser

_SMALLEST_LIMIT = 1 << 12


def _folder(text: str) -> str:
    """Absolute, since the ranks may run in another folder."""
    if not text:
        raise argparse.ArgumentTypeError("name a folder")
    return os.path.abspath(os.path.expanduser(text))


def _limit(text: str) -> int:
    match = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?) *(?:([kmgt])i?)?b?\s*", text, re.IGNORECASE)
    size = int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower())) if match else 0
    if not _SMALLEST_LIMIT <= size < 1 << 60:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 4K or more, like 500M or 2G")
    return size


def _seed(text: str) -> int:
    if not re.fullmatch(r"\d{1,18}", text.strip(), re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of up to 18 digits")
    return int(text)


def _stop_at(text: str) -> StopAt:
    if not (match := re.fullmatch(r"\s*(\d{1,7})\s*:\s*0*([1-9]\d{0,17})\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a rank and a call's number, like 2:140")
    return StopAt(int(match[1]), int(match[2]))


def add_replay(parser: Parser, stops: bool = True) -> None:
    parser.add_argument(
        "--replay",
        type=_folder,
        metavar="FOLDER",
        help="Force the matches and completions of the run that has this trace.",
    )
    parser.add_argument(
        "--stop-at",
        type=_stop_at,
        metavar="RANK:CALL",
        help="With `--replay`, run until this rank makes the call with this number, as"
        " `mpidbg diff` and `mpidbg dump` give it."
        if stops
        else argparse.SUPPRESS,
    )


def replay_options(arguments: argparse.Namespace) -> list[str]:
    """For the `mpidbg run` that starts a job for a debugger."""
    if arguments.stop_at and not arguments.replay:
        raise UsageError("--stop-at needs --replay")
    if arguments.replay and not arguments.command:
        raise UsageError("--replay starts the job, so give -- and its command")
    stop = ["--stop-at", ":".join(map(str, arguments.stop_at))] if arguments.stop_at else []
    return ["--replay", arguments.replay, *stop] if arguments.replay else []


def add_steering(parser: Parser) -> None:
    parser.add_argument(
        "--sync-collectives",
        action="store_true",
        help="Make collectives synchronise, to show a deadlock that an early return hides.",
    )
    parser.add_argument(
        "--trace",
        type=_folder,
        metavar="FOLDER",
        help="Keep each rank's calls, matches and summaries of its messages in this folder, for"
        " `mpidbg diff` and `--replay`.",
    )
    parser.add_argument(
        "--trace-limit",
        type=_limit,
        default=TRACE_LIMIT,
        metavar="SIZE",
        help="End a rank's trace at this size, such as 500M. The default is 1G.",
    )
    add_replay(parser, stops=False)
    parser.add_argument(
        "--shuffle",
        action="store_true",
        help="Try another legal order of matching and completion. With `--repeat`, name the receive"
        " whose choice makes a run fail.",
    )
    parser.add_argument(
        "--seed", type=_seed, metavar="N", help="Shuffle with this seed. This implies `--shuffle`."
    )


def steering_of(arguments: argparse.Namespace) -> Steering:
    seed = arguments.seed
    if seed is None and arguments.shuffle:
        seed = secrets.randbelow(1_000_000)
    if seed is not None and arguments.replay:
        raise UsageError("give either --replay or --shuffle")
    if (seed is not None or arguments.trace) and arguments.level == "record":
        raise UsageError("--trace and --shuffle need level check or watch")
    return Steering(
        arguments.trace,
        arguments.trace_limit,
        arguments.replay,
        arguments.stop_at,
        seed,
        sync_collectives=arguments.sync_collectives,
    )
