"""The short phrases that findings, listings and gdb all use for MPI's objects."""

from __future__ import annotations

import difflib
import os
from collections.abc import Collection, Iterable

from .model import Arguments, Call, Comm, Datatype, Frame, Operand, Peer, Rank, Site
from .model.calls import traits_of
from .model.contract import CONSTANTS, names_of
from .model.internals import Damage, describe_word
from .model.memory import Allocation, Backlog, Refusal
from .rankset import name_ranks

ALREADY_DEBUGGED = "is already debugging it"  # of a process that keeps gdb from attaching
_SPECIAL_PEERS = {"any": "any rank", "null": "MPI_PROC_NULL", "root": "MPI_ROOT"}


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count:,} {noun}s"


def in_units(size: int) -> str:
    for unit, bits in ("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if size >> bits:
            return f"{size / (1 << bits):.1f}".removesuffix(".0") + f" {unit}"
    return counted(size, "byte")


def describe_frame(frame: Frame | None) -> str:
    if frame is None:
        return "an unknown place"
    function = frame.function
    if function and not function.startswith("<"):  # as in Python's <module>
        function += "()"
    if frame.file and frame.line:
        place = f"{os.path.basename(frame.file)}:{frame.line}"
        return f"{place} in {function}" if function else place
    if frame.module:
        place = f"{os.path.basename(frame.module)}+{frame.offset:#x}"
        return f"{function} at {place}" if function else place
    return frame.function or f"{frame.offset:#x}"


def describe_site(site: Site) -> str:
    return describe_frame(site.where)


def called_from(site: Site) -> list[str]:
    """One line, or none if the site's function has no caller of the user's."""
    places = dict.fromkeys(
        describe_frame(frame) for frame in site.callers if frame.place != site.place
    )
    callers = ", ".join([*places][:2])
    return [f"called from {callers}"] if callers else []


def short_site(site: Site) -> str:
    """For the middle of a sentence."""
    frame = site.where
    return describe_frame(frame._replace(function=None) if frame and frame.line else frame)


def describe_peer(peer: Peer, local: int | None = None) -> str:
    if peer == "unknown":
        return "an unknown rank" if local is None else f"rank {local} of the communicator"
    return f"rank {peer}" if isinstance(peer, int) else _SPECIAL_PEERS[peer]


def _describe_operand(operand: Operand, role: str, both: bool, typed: bool) -> list[str]:
    words = []
    if operand.elements is not None:
        size = "?" if operand.bytes is None else operand.bytes
        words.append("1 byte" if size == 1 else f"{size} bytes")
        if typed and operand.datatype:
            words.append(f"({operand.elements} x {operand.datatype.name})")
        if typed:
            words.append(f"at {operand.address:#x}")
    if operand.peer is not None:
        words += [
            "to" if role == "send" else "from",
            describe_peer(operand.peer, operand.local_peer),
        ]
    elif both:
        words.append("out" if role == "send" else "in")
    if operand.tag is None:
        return [" ".join(words)]
    return [" ".join(words), "any tag" if operand.tag == "any" else f"tag {operand.tag}"]


def describe_transfer(arguments: Arguments, role: str | None = None, typed: bool = False) -> str:
    """'8192 bytes to rank 1, tag 0, MPI_COMM_WORLD'. `typed` adds the datatype and the address."""
    both = {"send": arguments.send, "recv": arguments.recv}
    operands = {name: operand for name, operand in both.items() if operand}
    if role in operands:
        operands = {role: operands[role]}
    parts = [
        part
        for name, operand in operands.items()
        for part in _describe_operand(operand, name, len(operands) > 1, typed)
    ]
    if arguments.op:
        parts.append(arguments.op)
    if arguments.root is not None:
        parts.append(f"root {describe_peer(arguments.root).removeprefix('rank ')}")
    if arguments.comm:
        parts.append(arguments.comm.name)
    return ", ".join(filter(None, parts))


def describe_arguments(arguments: Arguments) -> str:
    """For a call that failed: as the program wrote them, valid or not."""
    parts = []
    for direction, operand in ("dest", arguments.send), ("source", arguments.recv):
        if operand and operand.elements is not None:
            datatype = operand.datatype.name if operand.datatype else "not a committed one"
            parts += [
                f"buffer {operand.address:#x}",
                f"count {operand.elements}",
                f"datatype {datatype}",
            ]
        if operand and operand.peer is not None:
            parts.append(f"{direction} {_SPECIAL_PEERS.get(str(operand.peer), operand.local_peer)}")
        if operand and operand.tag is not None:
            parts.append(f"tag {operand.tag}")
    if arguments.op:
        parts.append(arguments.op)
    if arguments.root is not None:
        parts.append(f"root {arguments.root}")
    if arguments.comm:
        parts.append(f"{arguments.comm.name} of {counted(arguments.comm.size, 'rank')}")
    return ", ".join(parts)


def describe_call(call: Call, typed: bool = False) -> str:
    details = describe_transfer(call.arguments, typed=typed)
    if call.request_count:
        more = f" and {call.request_count - 1} more" if call.request_count > 1 else ""
        details = f"request #{call.request}{more}"
    return f"{call.name}({details})"


def describe_step(step: str, call: str, peer_word: int, tag_word: int) -> str:
    """An event of a trace, from its words: see the shim's contract/trace.h."""
    rank, party = peer_word - CONSTANTS["PARTY_RANK_0"], names_of("party").get(peer_word, "")
    peer = f"rank {rank}" if rank >= 0 else _SPECIAL_PEERS.get(party, "a rank of another job")
    tag = f", tag {tag_word - 1}" if tag_word else ""
    if step in ("received", "found"):
        verb = "takes" if step == "received" else "finds"
        return f"{call} {verb} a message from {peer}{tag}" if peer_word else f"{call} is cancelled"
    traits = traits_of(call)
    name = f"the result of {call}" if step == "result" else call
    if not peer_word:
        return name
    if traits.kind == "collective":
        return f"{name} with root {peer.removeprefix('rank ')}"
    is_inward = not traits.sends and traits.kind in ("recv", "matched_recv", "probe", "poll")
    return f"{name} {'from' if is_inward else 'to'} {peer}{tag}"


def describe_members(comm: Comm) -> str:
    def group(remote: bool) -> str:
        ranks = list(comm.world_ranks(remote))
        known = [rank for rank in ranks if rank >= 0]
        parts = [name_ranks(known)] if known else []
        if known != sorted(known):
            order = ",".join(map(str, known[:8])) + (",..." if len(known) > 8 else "")
            parts[0] += f" (in the order {order})"
        if len(known) < len(ranks):
            parts.append(f"{len(ranks) - len(known)} of another job")
        return " and ".join(parts)

    return f"{group(False)} with {group(True)}" if comm.kind == "inter" else group(False)


def describe_datatype(datatype: Datatype) -> str:
    text = f"{datatype.name}: {counted(datatype.size, 'byte')}"
    if not datatype.constructor:
        return text
    shown = [
        f"{run.blocks} x {run.length} bytes every {run.stride} from {run.offset}"
        if run.blocks > 1
        else f"{run.length} bytes at {run.offset}"
        for run in (datatype.runs or ())[:4]
    ]
    if datatype.runs is None or len(datatype.runs) > len(shown):
        shown.append("..." if shown else "layout unknown")
    made = f"committed at {short_site(datatype.site)}"
    return f"{text}, extent {datatype.extent} [{', '.join(shown)}], {made}"


def describe_damage(damage: Damage) -> str:
    value = describe_word(damage.value)
    if damage.kind == "class":
        return f"the class pointer of {damage.what} ({damage.expected}) is now {value}"
    if damage.kind == "cycle":
        return f"{damage.what} leads back to an earlier one, in a cycle"
    where = "leaves its segment" if damage.kind == "segment" else "leads to no such object"
    return f"{damage.what} {where}: it is now {value}"


def span_in_units(sizes: Collection[int]) -> str:
    return " to ".join(dict.fromkeys([in_units(min(sizes)), in_units(max(sizes))]))


def sizes_of(ranks: Iterable[Rank]) -> str:
    """'12 MiB to 14 MiB resident', and what is allocated where that is much more."""
    memories = [rank.memory for rank in ranks]
    columns = {"resident": [memory.resident for memory in memories if memory.resident]}
    if any((memory.heap or 0) > 1.25 * (memory.resident or 0) for memory in memories):
        columns["allocated"] = [memory.heap for memory in memories if memory.heap]
    return " and ".join(f"{span_in_units(some)} {what}" for what, some in columns.items() if some)


def describe_allocation(allocation: Allocation) -> str:
    whose = ", by MPI itself" if allocation.by_mpi else ""
    return f"{in_units(allocation.bytes)} in {counted(allocation.blocks, 'block')}{whose}"


def requested(refusal: Refusal) -> str:
    """A size with its top bit set was negative where the program worked it out."""
    return (
        f"{refusal.bytes - (1 << 64):,} bytes" if refusal.bytes >> 63 else in_units(refusal.bytes)
    )


def describe_refusal(refusal: Refusal) -> str:
    limits = {"-v": refusal.address_limit, "-d": refusal.data_limit}
    under = " and ".join(f"`ulimit {flag}` at {in_units(n)}" for flag, n in limits.items() if n)
    asker = "MPI's request" if refusal.by_mpi else "a request"
    return f"{asker} for {requested(refusal)} failed" + (f", with {under}" if under else "")


def describe_backlog(backlog: Backlog) -> str:
    return (
        f"{counted(backlog.messages, 'message')} from {name_ranks(backlog.sources)} wait for"
        f" rank {backlog.target}, with {in_units(backlog.bytes)} of data"
    )


def hint(word: str, choices: Collection[str], otherwise: str) -> str:
    closest = difflib.get_close_matches(word, choices, 1)
    return f"did you mean {closest[0]}?" if closest else otherwise
