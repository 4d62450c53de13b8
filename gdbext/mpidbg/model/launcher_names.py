"""The programs that start ranks, by the names of their files."""

from __future__ import annotations

import re

# What a user types. Debian adds the MPI's name to it, and Hydra its own.
LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|prterun|srun|aprun)(\.\w+)?")
# What a launcher starts ranks with, on each node.
DAEMON = re.compile(r"orted|prted?|hydra_(pmi|bstrap)_proxy|slurmstepd")
