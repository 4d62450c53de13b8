"""Finds the nodes of a job that its launcher spread over ssh, where no shim has announced them.

A launcher tells each daemon its own address, which so names the launch on every node. The ssh
clients lead down from the launcher, in a tree if the job is large, and that address leads up to it.
"""

from __future__ import annotations

import contextlib
import getopt
import ipaddress
import os
import re
import socket
from collections.abc import Iterator
from typing import NamedTuple

from .. import procfs
from .hosts import Host, host_named
from .launchers import is_daemon, is_launcher

# Open MPI 4's, Open MPI 5's and MPICH's.
_ADDRESS = re.compile(r"(?:orte_hnp_uri|prte_hnp_uri|--control-port) +\"?([^\"\s]{1,500})")
_SSH_OPTIONS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"


class SshLink(NamedTuple):
    launch: str
    pid: int  # of the launcher or daemon at this end, below which the ranks of this node run
    target: Host | None  # where it leads down to; None where it leads up to the launcher


def _ssh_target(words: list[str]) -> Host | None:
    with contextlib.suppress(getopt.GetoptError, IndexError):
        return host_named(getopt.getopt(words[1:], _SSH_OPTIONS)[1][0])
    return None


def ssh_links() -> Iterator[SshLink]:
    for pid in procfs.own_pids():
        words = procfs.command_line(pid)
        if not (match := _ADDRESS.search(" ".join(words))):
            continue
        above = list(procfs.ancestors(pid))[1:]
        if os.path.basename(words[0]) == "ssh":
            starter = next((p for p in above if is_launcher(p) or is_daemon(p)), None)
            if starter and (target := _ssh_target(words)):
                yield SshLink(match[1], starter, target)
        elif is_daemon(pid) and not any(map(is_launcher, above)):
            variables = procfs.environment(pid)
            if "SSH_CONNECTION" in variables and "SLURM_STEP_ID" not in variables:
                yield SshLink(match[1], pid, None)


def _launchers_host(launch: str) -> Host | None:
    """Of `head:40001`, or of `7.0;tcp://10.0.0.1,10.1.0.1:40001` with all its addresses."""
    names = launch.partition("tcp://")[2] or launch
    addresses = names.partition(":")[0].split(",")
    for address in addresses:
        with contextlib.suppress(OSError, ValueError):  # ssh knows the keys of hosts by name
            if not ipaddress.ip_address(address).is_loopback:
                return host_named(socket.gethostbyaddr(address)[0])
    return host_named(addresses[0])


def linked_hosts(launch: str) -> list[Host]:
    links = (link for link in ssh_links() if link.launch == launch)
    return list(filter(None, (link.target or _launchers_host(launch) for link in links)))
