"""The programs that start ranks, by the names of their files. The shim is built with these too."""

from __future__ import annotations

import re

# What a user types.
LAUNCHERS = "mpirun", "mpiexec", "orterun", "prterun", "srun", "aprun"
# What a launcher starts ranks with, on each node.
DAEMONS = "orted", "prte", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "slurmstepd", "palsd"
# What a user puts between the launcher and a program in a container. Only advice depends on it.
CONTAINERS = "apptainer", "singularity", "bwrap", "ch-run", "enroot", "shifter", "podman", "docker"
# In which a launcher gives a process its rank, and the number of ranks.
RANK_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)

# Debian adds the MPI's name to a launcher's, and Hydra its own.
LAUNCHER = re.compile(rf"({'|'.join(LAUNCHERS)})(\.\w+)?")
DAEMON = re.compile("|".join(DAEMONS))
