"""Plain records of a job. Readers make them; analyses and renderers take nothing else."""

from .code import Frame, Owner, Site
from .coverage import BlindSpot, Coverage
from .crash import Crash, Overrun, Setting
from .findings import Finding, Location
from .job import Access, Job, Rank, Thread, WaitGroup, Watching
from .kinds import Severity
from .mpi import (
    Arguments,
    Buffer,
    Call,
    CallCounter,
    ChannelEnd,
    Comm,
    Datatype,
    Operand,
    Peer,
    Request,
    Run,
)
from .observations import Observation

__all__ = [
    "Access",
    "Arguments",
    "BlindSpot",
    "Buffer",
    "Call",
    "CallCounter",
    "ChannelEnd",
    "Comm",
    "Coverage",
    "Crash",
    "Datatype",
    "Finding",
    "Frame",
    "Job",
    "Location",
    "Observation",
    "Operand",
    "Overrun",
    "Owner",
    "Peer",
    "Rank",
    "Request",
    "Run",
    "Setting",
    "Severity",
    "Site",
    "Thread",
    "WaitGroup",
    "Watching",
]
