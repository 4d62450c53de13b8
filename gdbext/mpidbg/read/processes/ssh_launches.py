"""Finds the nodes of a job that its launcher spread over ssh, where no shim has announced them.

Each daemon is told an address to report to, which so names the launch at both ends of the ssh that
started it. The ssh clients lead down from the launcher, in a tree if the job is large, and the
addresses lead up to it. Open MPI and MPICH have one address, the launcher's. Intel MPI has one for
each branch, which its daemons drop from their command lines, so it is read from their sockets.
"""

from __future__ import annotations

import contextlib
import getopt
import ipaddress
import os
import re
import socket
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from .. import procfs
from .hosts import Host, host_named
from .launchers import is_daemon, is_launcher
from .sockets import connections

# Open MPI 4's, Open MPI 5's and MPICH's.
_ADDRESS = re.compile(r"(?:orte_hnp_uri|prte_hnp_uri|--control-port) +\"?([^\"\s]{1,500})")
_INTELS_PORT = re.compile(r"--upstream-port +(\d{1,5})")
_SSH_OPTIONS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"


class SshLink(NamedTuple):
    address: str
    pid: int  # of the launcher or daemon at this end, below which the ranks of this node run
    target: Host | None  # where it leads down to; None where it leads up to the launcher


def _ssh_target(words: list[str]) -> Host | None:
    with contextlib.suppress(getopt.GetoptError, IndexError):
        return host_named(getopt.getopt(words[1:], _SSH_OPTIONS)[1][0])
    return None


def _starter(pid: int) -> int | None:
    """The launcher above it, or on a node without that, the daemon."""
    above = list(procfs.ancestors(pid))
    return next((p for is_it in (is_launcher, is_daemon) for p in above if is_it(p)), None)


def _link_down(ssh: int, words: list[str]) -> Iterator[SshLink]:
    line, target = " ".join(words), _ssh_target(words)
    addresses = _ADDRESS.findall(line)[:1]
    if port := _INTELS_PORT.search(line):
        owners = (p for p in procfs.ancestors(ssh) if is_launcher(p) or is_daemon(p))
        ends = (near for owner in owners for near, _ in connections(owner))
        addresses = sorted({end for end in ends if end.endswith(f":{port[1]}")})
    if addresses and target and (starter := _starter(ssh)):
        yield from (SshLink(address, starter, target) for address in addresses)


def _link_up(daemon: int, words: list[str], down: Collection[str]) -> Iterator[SshLink]:
    variables = procfs.environment(daemon)
    is_over_ssh = "SSH_CONNECTION" in variables and "SLURM_STEP_ID" not in variables
    if is_over_ssh and _starter(daemon) == daemon and not is_launcher(daemon):
        told = _ADDRESS.findall(" ".join(words))[:1]
        for address in told or {far for near, far in connections(daemon) if near not in down}:
            yield SshLink(address, daemon, None)


def ssh_links() -> list[SshLink]:
    commands = {pid: words for pid in procfs.own_pids() if (words := procfs.command_line(pid))}
    clients = (pid for pid, words in commands.items() if os.path.basename(words[0]) == "ssh")
    links = [link for pid in clients for link in _link_down(pid, commands[pid])]
    down = {link.address for link in links}
    for pid in filter(is_daemon, commands):
        links += _link_up(pid, commands[pid], down)
    return links


def links_of(launch: Collection[str]) -> list[SshLink]:
    """All that this node has of the launch which has any of these addresses."""
    links = ssh_links()
    starters = {link.pid for link in links if link.address in launch}
    return [link for link in links if link.pid in starters]


def _host_at(reported_to: str) -> Host | None:
    """Of `head:40001`, or of `7.0;tcp://10.0.0.1,10.1.0.1:40001` with all its addresses."""
    names = reported_to.partition("tcp://")[2] or reported_to
    addresses = names.partition(":")[0].split(",")
    for address in addresses:
        with contextlib.suppress(OSError, ValueError):  # ssh knows the keys of hosts by name
            if not ipaddress.ip_address(address).is_loopback:
                return host_named(socket.gethostbyaddr(address)[0])
    return host_named(addresses[0])


def linked_hosts(links: Iterable[SshLink]) -> list[Host]:
    return list(filter(None, (link.target or _host_at(link.address) for link in links)))
