"""The programs that start ranks, by the names of their files. The shim is built with these too."""

from __future__ import annotations

import re

# What a user types.
LAUNCHERS = "mpirun", "mpiexec", "orterun", "prterun", "srun", "aprun"
# What a launcher starts ranks with, on each node.
DAEMONS = "orted", "prte", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "slurmstepd", "palsd"
# What a user puts between the launcher and a program in a container. Only advice depends on it.
CONTAINERS = "apptainer", "singularity", "bwrap", "ch-run", "enroot", "shifter", "podman", "docker"

# Debian adds the MPI's name to a launcher's, and Hydra its own.
LAUNCHER = re.compile(rf"({'|'.join(LAUNCHERS)})(\.\w+)?")
DAEMON = re.compile("|".join(DAEMONS))
