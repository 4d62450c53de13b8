"""The MPI under test, and the command lines that start its jobs."""

import os

from tests.support.machine import OPEN_MPI_5

# TEST_MPI is openmpi or mpich for Debian's, or the prefix of another MPI.
MPI = os.environ.get("TEST_MPI", "openmpi")
IS_MPICH = MPI == "mpich" or os.path.exists(f"{MPI}/bin/hydra_pmi_proxy")  # or one of its kin
PYTHON = os.environ.get("TEST_PYTHON", "/usr/bin/python3")

_LOCAL_TRANSPORTS = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "FI_PROVIDER": "shm",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
}
MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_CC": "gcc",
    "OMPI_CXX": "g++",
    "OMPI_FC": "gfortran",
    "MPICH_CC": "gcc",
    "MPICH_CXX": "g++",
    "MPICH_FC": "gfortran",
    "UCX_LOG_LEVEL": "fatal",  # short of memory, it prints three lines for every poll
    "OPENBLAS_NUM_THREADS": "1",
    # An MPI's own choice may use any interface. scripts/matrix allows it in a network of its own.
    **({} if os.environ.get("TEST_TRANSPORTS") == "default" else _LOCAL_TRANSPORTS),
}
_AS_USER = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
_OWN_NETWORK = ["unshare", *_AS_USER, "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def mpi_tool(name, mpi=MPI):
    return f"{mpi}/bin/{name}" if "/" in mpi else f"/usr/bin/{name}.{mpi}"


def mpirun(ranks, program, *arguments, options=(), mpi=MPI):
    interpreter = [PYTHON] if str(program).endswith(".py") else []
    launcher = [mpi_tool("mpirun", mpi), *options, "-n", str(ranks)]
    if mpi == OPEN_MPI_5 != MPI:  # it cannot be told to keep to loopback
        # Its UCX component crashes when it is opened again after a session.
        launcher = [*_OWN_NETWORK, launcher[0], "--mca", "pml", "ob1", *launcher[1:]]
    return [*launcher, *interpreter, str(program), *map(str, arguments)]
