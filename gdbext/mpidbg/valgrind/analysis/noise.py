"""Tells the program's errors from the noise of the MPI library and the runtime."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple, Union

from ...model import Frame, Severity, Site
from ...model.bindings import mpi_call
from ...model.calls import kind_of
from ...model.ownership import is_fortran
from ..model import UNINITIALISED, Report
from ..names import call_of, is_driver, is_main, is_support


class Noise(NamedTuple):
    reason: str


class Fault(NamedTuple):
    severity: Severity
    advice: str = ""
    is_sent: bool = False  # the program gave MPI a buffer that it had not filled


Verdict = Union[Noise, Fault]

IN_STARTUP = Noise("uninitialised bytes beneath MPI_Init or MPI_Finalize")
IN_DRIVER = Noise("uninitialised bytes of MPI's own, beneath a network driver")
IN_MPI = Noise("uninitialised bytes of MPI's own")
UNTRACED = Noise(
    "uninitialised bytes beneath a network driver or deep in MPI, with no sign that they are the"
    " program's (--track-origins=yes would tell)"
)
IN_RUNTIME = Noise(
    "uninitialised values in the loader, libc or Python, with no frame of the program"
)
PROBE = Noise("system calls that MPI_Init makes with a null pointer, to see what the kernel offers")
RUNTIME_HEAP = Noise("Python's allocator, or libc's clean-up at exit, looking at its own memory")
MPI_LEAK = Noise("MPI's own leaks")
HANDLE_LEAK = Noise(
    "leaks beneath calls that make MPI objects, which the program may not have freed"
)
OTHER_LEAK = Noise("leaks of the loader, libc, Python or unloaded code, not of the program")
REACHABLE = Noise("blocks that were still reachable at exit")
INDIRECT = Noise("blocks that were lost only with another block")
FORTRAN_MAIN = Noise("arrays of a Fortran main program, which need not be deallocated")
CUT_OFF = Noise("reports that are cut off or torn, and do not show whose they are")
ENDED = Noise("signals that ended a process from outside, as a launcher does after a failure")

_STARTUP = re.compile(
    r"(ompi_mpi|ompi_mpi_instance|ompi_rte|orte|opal|PMIx|PMI2?|MPI[DIR]|MPIDI_CH3)_[Ii]nit"
    r"(_thread|_util|_impl|_common)?$|mca_base_framework_(components_)?(open|register)$"
)
_SHUTDOWN = re.compile(r"(ompi_mpi|ompi_mpi_instance|orte|opal|PMIx|MPI[DIR])_[Ff]inalize(_impl)?$")
_LOADER = re.compile(r"_?dl_|dl(open|close|sym)|call_init|allocate_dtv|_*pthread_create|_*nss_")
_PYTHON_HEAP = re.compile(r"(Py_)?(?i:address_in_range)|_?PyObject_(Free|Realloc)|pymalloc_")
_REDUCTION = re.compile(
    r"(ompi|mca)_op_(?!.*(select|query))|MPIR_(MAX|MIN|SUM|PROD|[LB](AND|X?OR))"
)
_GIVES_MEMORY = re.compile(r"MPI_(Alloc_mem|Win_allocate)")
_MAKES_OBJECT = re.compile(
    r"MPI_(Type_(?!free)|Comm_(i?dup|split|create|group)|(Cart|Op|Info|Win)_create|Group_(?!free))"
)
_FAULTS = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT", "SIGTRAP", "SIGSYS")

_TRACK = "Run valgrind with --track-origins=yes to see where the value comes from."
_SENT = Fault(
    "error", "Set every byte that is sent, the padding of a struct included.", is_sent=True
)


def _has(site: Site, functions: re.Pattern[str]) -> bool:
    return any(functions.match(frame.function or "") for frame in site.stack)


def _actor(site: Site) -> Frame | None:
    """The innermost frame that acts for itself: libc and other libraries act for their callers."""
    return next((frame for frame in site.stack if frame.owner not in ("runtime", "library")), None)


def is_in_mpi(site: Site) -> bool:
    actor = _actor(site)
    return actor is not None and actor.owner == "mpi"


def _author(site: Site) -> Literal["program", "mpi"] | None:
    """Whose memory an allocation made."""
    if is_in_mpi(site):
        return "program" if _GIVES_MEMORY.match(call_of(site) or "") else "mpi"
    # The stack may end among a container's or NumPy's frames.
    actor = _actor(site)
    is_programs = (actor and actor.owner == "user") or any(
        (frame.function or "").startswith("std::") or "/numpy/" in (frame.module or "")
        for frame in site.stack
    )
    return "program" if is_programs else None


def _in_startup(site: Site) -> bool:
    call = call_of(site)
    return kind_of(call or "") == "init" or _has(site, _STARTUP)


def _is_payload(report: Report) -> bool:
    """Bytes of no named function's, in a place where the driver keeps nothing of its own."""
    if report.memory.region not in ("stack", "static") or report.local_to.stack:
        return False
    # Open MPI's TCP headers lie in the heap, and MPICH's come first in the vector.
    in_fragment = any(frame.function == "mca_btl_tcp_frag_send" for frame in report.site.stack)
    is_later = bool(re.search(r"vector\[[1-9]", report.subject))
    call = call_of(report.site) or ""
    is_transfer = re.search(r"(?i)send|bcast|gather|scatter|reduce|alltoall|scan|wait|test", call)
    return bool(is_transfer and (in_fragment or is_later)) or call.startswith("MPI_File_write")


def _untraced_use(site: Site) -> Verdict:
    """MPI's code used an uninitialised value, and nothing says whose that was."""
    inside = [frame for frame in site.stack if frame.owner == "mpi"]
    if _REDUCTION.match(inside[0].function or "") or "mca_op_" in (inside[0].module or ""):
        return _SENT
    if any(mpi_call(frame.function) and frame.offset == inside[0].offset for frame in inside):
        return Fault("warning", f"An argument of the call seems to be unset. {_TRACK}")
    if not call_of(site) or any(is_driver(frame) or is_support(frame) for frame in inside):
        return UNTRACED
    return Fault("note", f"The value may be MPI's own. {_TRACK}")


def _uninitialised_in_mpi(report: Report) -> Verdict:
    site = report.site
    if _in_startup(site):
        return IN_STARTUP
    holder = _author(report.allocated) or _author(report.local_to)
    origin = _author(report.origin)
    if "program" in (holder, origin):
        return Fault("error") if report.kind == "use" else _SENT
    if call_of(site) == "MPI_Finalize" or _has(site, _SHUTDOWN):
        return IN_STARTUP
    in_driver = any(is_driver(frame) for frame in site.stack if frame.owner == "mpi")
    if report.kind == "check" and holder is None and not in_driver:
        return _SENT
    # MPI's heap may hold a copy of the program's data, but only beneath one of its calls.
    is_copy = report.memory.region == "heap" and call_of(site) and origin is None
    if "mpi" in (holder, origin) and not is_copy:
        return IN_DRIVER if in_driver else IN_MPI
    if report.kind == "use":
        return _untraced_use(site)
    return _SENT if _is_payload(report) else UNTRACED


def _uninitialised(report: Report) -> Verdict:
    site = report.site
    if is_in_mpi(site):
        return _uninitialised_in_mpi(report)
    advice = "" if report.origin.stack or report.kind != "use" else _TRACK
    if _author(report.origin) == "mpi":
        return Fault(
            "note",
            "The value came out of MPI's memory, which a peer or the network may have filled"
            " unseen. With libmpiwrap preloaded, valgrind knows what was received.",
        )
    if "program" in (_author(site), _author(report.origin), _author(report.allocated)):
        return Fault("error", advice)
    if any(frame.owner == "library" for frame in site.stack) and not _has(site, _LOADER):
        return Fault("note", advice)
    return CUT_OFF if report.cut else IN_RUNTIME


def _leak(report: Report) -> Verdict:
    site = report.site
    author = _author(site)
    if author == "mpi":
        is_handle = report.subject == "definitely" and _MAKES_OBJECT.match(call_of(site) or "")
        return HANDLE_LEAK if is_handle else MPI_LEAK
    if report.subject == "still":
        return REACHABLE
    actor = _actor(site)
    beneath = Site(site.stack[: site.stack.index(actor)] if actor else site.stack)
    # valgrind puts the initialiser of an unloaded library in whatever file is mapped there now.
    by_loader = _has(beneath if actor and actor.function else site, _LOADER)
    if not author or by_loader or (actor and actor.owner == "python"):
        return CUT_OFF if report.cut else OTHER_LEAK
    if report.cut and not all(frame.function or frame.module for frame in beneath.stack):
        return CUT_OFF
    if report.subject == "indirectly":
        return INDIRECT
    if actor and is_main(actor) and (is_fortran(actor.file) or actor.function != "main"):
        return FORTRAN_MAIN
    return Fault("warning" if report.subject == "definitely" else "note")


def _signal(report: Report) -> Verdict:
    if report.subject not in _FAULTS:
        return ENDED
    if report.subject == "SIGILL" and "instruction" in report.process.remarks:
        return Fault(
            "warning",
            "valgrind did not know an instruction. Build without AVX-512 or -march=native.",
        )
    return Fault("error")


def judge(report: Report) -> Verdict:
    site = report.site
    if report.kind in UNINITIALISED:
        return _uninitialised(report)
    if report.kind == "leak":
        return _leak(report)
    if report.kind == "signal":
        return _signal(report)
    is_probe = re.match(r"sched_[gs]etaffinity|[gs]et_mempolicy|move_pages", report.subject)
    if is_probe and not report.memory.address and is_in_mpi(site):
        return PROBE
    innermost = (site.stack[0].function or "") if site.stack else ""
    if report.kind == "read" and _PYTHON_HEAP.match(innermost):
        return RUNTIME_HEAP
    if report.kind == "free" and any(frame.function == "_vgnU_freeres" for frame in site.stack):
        return RUNTIME_HEAP
    return Fault("error")
