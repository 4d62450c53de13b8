"""The process that serves cluster/gdb_stub.py to the user's gdb. It ends with its input.

gdb waits for each answer without letting Python run, so this cannot be one of its threads.
"""

from __future__ import annotations

import re
import select
import socket
import sys

from ..errors import MpidbgError
from ..output import say
from ..read.processes.hosts import Host
from ..wire import MethodCall, Receiver, send
from .gdb_stub import StoppedRank, Stub, framed
from .node import Node
from .remotes import Remotes

_PACKET = re.compile(rb"\$([^#]*)#..", re.DOTALL)


def _stub_for(remotes: Remotes, world: str, host: Host, rank: StoppedRank) -> Stub:
    def read(address: int, size: int) -> bytes:
        call = MethodCall.of(Node.read_memory, world, rank.rank, address, size)
        return bytes(remotes.call(host, call))

    remotes.connect([host])
    if problem := remotes.links[host].problem:
        raise MpidbgError(f"node {host.name}: {problem}")
    return Stub(rank, read, say)


class _Connection:
    def __init__(self, link: socket.socket) -> None:
        self.link, self._text, self._acknowledgement = link, b"", b"+"

    def serve(self, stub: Stub) -> bool:
        """False once gdb has hung up."""
        try:
            self._text += (more := self.link.recv(1 << 16))
            while found := _PACKET.search(self._text):
                self._text = self._text[found.end() :]
                self.link.sendall(self._acknowledgement + framed(stub.answer(found[1])))
                if found[1] == b"QStartNoAckMode":
                    self._acknowledgement = b""
        except OSError:
            return False
        return bool(more)


def serve(listener: socket.socket) -> None:
    """Each line of its input names the rank to show from then on, and gets None or an error."""
    orders = Receiver(0)
    remotes, stub = None, None
    connection: _Connection | None = None
    while True:
        ready, _, _ = select.select([0, connection.link if connection else listener], [], [])
        if 0 in ready:
            if not (order := orders.receive()):
                return
            assignment, *rest = order
            remotes = remotes or Remotes(assignment)
            try:
                stub = _stub_for(remotes, *rest)
                send(1, (None,))
            except MpidbgError as error:
                send(1, (str(error),))
        elif not connection:
            connection = _Connection(listener.accept()[0])
        elif not (stub and connection.serve(stub)):
            connection.link.close()
            connection = None


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
