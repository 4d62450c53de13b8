"""Plain records of a job. Readers make them; analyses and renderers take nothing else."""

from .code import Frame, Owner, Site, Variable
from .findings import Finding, Location, Severity
from .job import Job, Observation, Rank, Thread, WaitGroup, Watching
from .mpi import Arguments, Buffer, Call, Comm, Datatype, Operand, Peer, Request, Run, Tally

__all__ = [
    "Arguments",
    "Buffer",
    "Call",
    "Comm",
    "Datatype",
    "Finding",
    "Frame",
    "Job",
    "Location",
    "Observation",
    "Operand",
    "Owner",
    "Peer",
    "Rank",
    "Request",
    "Run",
    "Severity",
    "Site",
    "Tally",
    "Thread",
    "Variable",
    "WaitGroup",
    "Watching",
]
