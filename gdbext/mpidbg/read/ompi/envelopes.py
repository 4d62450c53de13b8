"""ob1's message headers, which are the same wherever a message waits."""

from __future__ import annotations

from collections.abc import Iterable

from ...errors import DamagedError
from ...model.internals import Communicator, Message, Place
from .layouts import CONTEXT_PREFIX, ENVELOPE, RENDEZVOUS

LONGEST_HEADER = CONTEXT_PREFIX.size + RENDEZVOUS.size
ANY = -1  # as a source or a tag

_EAGER, _RENDEZVOUS, _REMOTE_GET, _WITH_CONTEXT = 65, 66, 67, 74
MESSAGE_TYPES = _EAGER, _RENDEZVOUS, _REMOTE_GET, _WITH_CONTEXT


def unnamed(comm_id: int, context: str = "") -> str:
    return f"comm-{context or comm_id}"


def context_name(raw: bytes) -> str:
    """Empty for a communicator that needs none."""
    base, derived = (int.from_bytes(half, "little") for half in (raw[:8], raw[8:]))
    return f"{base:x}.{derived:x}" if base else ""


def decode(header: bytes, length: int, place: Place, neighbour: int | None) -> Message | None:
    """`length` includes the header. None for a fragment that only announces a communicator."""
    context = ""
    if header[:1] == bytes([_WITH_CONTEXT]) and len(header) >= CONTEXT_PREFIX.size:
        context = context_name(CONTEXT_PREFIX.unpack_from(header)[0])
        header, length = header[CONTEXT_PREFIX.size :], length - CONTEXT_PREFIX.size
        if not length:
            return None
    is_eager = header[:1] == bytes([_EAGER])
    needed = ENVELOPE.size if is_eager else RENDEZVOUS.size
    if min(len(header), length) < needed or header[0] not in MESSAGE_TYPES[:-1]:
        raise DamagedError(f"the header of a message ({place}) makes no sense")
    _, comm_id, sender, tag, sequence = ENVELOPE.unpack_from(header)
    return Message(
        source=None,
        target=None,
        tag=tag,
        comm=unnamed(comm_id, context),
        bytes=length - ENVELOPE.size if is_eager else RENDEZVOUS.unpack_from(header)[0],
        place=place,
        internal=tag < ANY,
        comm_id=comm_id,
        context=context,
        sender=sender,
        sequence=sequence,
        neighbour=neighbour,
    )


class Directory:
    """One rank's communicators, under the names that headers give them."""

    def __init__(self, comms: Iterable[Communicator]) -> None:
        self._comms: dict[int | str, Communicator] = {
            key: comm for comm in comms for key in (comm.id, comm.context or comm.id)
        }

    def received(self, message: Message, target: int) -> Message:
        """Completes a message to this rank, which is `target`."""
        comm = self._comms.get(message.context or message.comm_id)
        if not comm or not 0 <= message.sender < len(comm.peers):
            return message._replace(target=target)
        source = comm.peers[message.sender]
        return message._replace(
            source=source, target=target, comm=comm.name, identity=comm.identity
        )

    def sent_on(self, message: Message) -> Communicator | None:
        """Where this rank could have sent it. A header has its receiver's id, which may differ."""
        comm = self._comms.get(message.context or message.comm_id)
        fits = comm and comm.context == message.context and comm.rank == message.sender
        return comm if fits else None
