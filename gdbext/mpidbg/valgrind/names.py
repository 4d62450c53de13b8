"""Names that give a frame away.

Where a library has debug information, valgrind's text names the source file instead of the library.
Only a few frames of a stack need to be known here, since the others go with their neighbours.
"""

from __future__ import annotations

import os
import re
from functools import lru_cache

from ..model.bindings import is_cxx_binding, looks_like_mpi, mpi_call
from ..model.code import Frame, Site

_MPI_FILE = re.compile(
    r"(libmpiwrap|(mpi4py\.)?MPI|(btl|bml|pml|mtl|oob|rml|ptl|ess|gds|osc|mpool|rcache|bfrop"
    r"|ch3u?|ch4r?|mpid|mpir|ompi|opal|orte|pmix\d*x?)_\w+)\.[ch]$"
)
_MPI_MODULE = re.compile(
    r"lib(mpiwrap|mpi_(f\d\d|mt|dbg|ilp64|intel)|mpi(g[cf]|chf9)|oshmem|mpl\.)"
)
# Libraries that MPI stands on, and that a program may also call by itself.
_SUPPORT_FUNCTION = re.compile(r"_*(hwloc|event_base|evthread|numa|yaksa[a-z]*|hcoll|ucc)_")
_SUPPORT_MODULE = re.compile(r"lib(hwloc|event|numa|nl-|udev|pciaccess|hcoll|ucc|sharp|munge)")
_DRIVER_FUNCTION = re.compile(
    r"_*(ibv|verbs|mlx\d|mthca|rdma|umad|dapli?|uc[pstm]|psm[23i]?|psmx\d?|ips|ipath|hfi|fi|ofi"
    r"|rxm|efa|gnix|GNII?|mxm|xpmem|MPID_nem_(new)?tcp|MPIDI?_(OFI|UCX|NM)|MPIDU_Socki?"
    r"|MPIDI_CH3I_(Socki?|RDMA|MRAILI?|CM)|MRAILI|(mca|ompi|orte|opal)_(btl|mtl|oob|pml_ucx)"
    r"|pmix_(ptl|usock))_|\w+_usock_|MPL_large_writev"
)
_DRIVER_MODULE = re.compile(
    r"lib(ibverbs|mlx\d|mthca|rdmacm|ibumad|dapl|dat2?\.|uc[pstm]|psm|infinipath|hfi|fabric|efa"
    r"|\w+-fi\.|\w+-rdmav|mxm|myriexpress|ugni|cxi|xpmem)|mca_(btl|mtl|oob|ptl|pml_ucx)"
)
_DRIVER_FILE = re.compile(r"(btl|mtl|oob|ptl)_\w+\.[ch]$")

# These call the program, so the frames inside them need not be the runtime's.
_STARTER = re.compile(
    r"\(below main\)|_start$|_*(libc_start|libc_csu|clone3?$|start_thread|run_exit_handlers|exit$"
    r"|GOMP_|gomp_|kmpc?_|call_init|call_fini|dl_init|dl_fini|dl_call_fini|cxa_finalize|ffi_call)"
)
_RUNTIME_FUNCTION = re.compile(
    r"__(?!\w+_MOD_|pyx|static_init)|_(IO|dl|itoa|int|nss|nl|gfortran\w*?|vg\w+?|intel|Unwind)_"
    r"|for_+(alloc|dealloc|write|read)|.*@+(GLIBC|GCC|CXXABI)"
    r"|(v?(f|s|sn|as|d)?printf|v?[fs]?scanf|f?puts|f?putc|putchar|f?gets|getline|getdelim|fflush"
    r"|f?open(64)?|f?close|[fp]?(read|write)(v|64)?|(send|recv)(to|from|msg)?|[gs]etsockopt|ioctl"
    r"|connect|bind|e?poll(_\w+)?|select|syscall|sched_[gs]etaffinity|process_vm_\w+|raise|abort"
    r"|(m|c|re|v|aligned_)alloc|(posix_)?memalign|free|mem(cpy|pcpy|move|set|cmp|chr)|bcopy|index"
    r"|str(n?(cpy|cat|cmp|len|dup|casecmp)|r?chr|str|to\w{1,3})|ato[ifl]|qsort(_r)?|pthread_\w+"
    r"|dl(open|close|sym|error)|getaddrinfo|gethostby\w+|getpw\w+|setenv|(sqrt|exp|log|pow)f?)$"
)
_RUNTIME_FILE = re.compile(
    r"(vg_\w+|[mh]c_replace_\w+|dl-[\w-]+|dl(m?open|close|v?sym|error)|rtld[\w-]*"
    r"|syscall-template|libc[_-]\w+)\.[chS]$"
)
_PYTHON_FUNCTION = re.compile(r"_?Py[A-Z_]|pym(ain|alloc)_|address_in_range$")
_PYTHON_FILE = re.compile(r"([a-z]+object|ceval|obmalloc|pythonrun|bltinmodule|pycore_\w+)\.[ch]$")
_LIBRARY_FUNCTION = re.compile(
    r"(Petsc|Vec|Mat|KSP|SNES|DM)[A-Z]|H5[A-Z]{1,2}_*[a-z]|(?i:hypre|fftw[fl]?)_|Py(Array|DataMem)_"
)


def _names(frame: Frame) -> tuple[str, str, str]:
    file, module = (os.path.basename(path or "") for path in (frame.file, frame.module))
    return frame.function or "", file, module


def is_entry(frame: Frame) -> bool:
    """One of the functions by which a program enters MPI."""
    function = frame.function or ""
    is_binding = is_cxx_binding(function) or function.startswith("__pyx")
    return (is_binding and frame.owner == "mpi") or mpi_call(function) is not None


def call_of(site: Site) -> str | None:
    """The MPI call that the program made, if the stack reaches that far."""
    calls = (mpi_call(frame.function) for frame in reversed(site.stack) if frame.owner == "mpi")
    return next(filter(None, calls), None)


@lru_cache(maxsize=1 << 14)
def is_driver(frame: Frame) -> bool:
    function, file, module = _names(frame)
    return bool(
        _DRIVER_FUNCTION.match(function) or _DRIVER_FILE.match(file) or _DRIVER_MODULE.match(module)
    )


def is_support(frame: Frame) -> bool:
    function, _, module = _names(frame)
    return bool(_SUPPORT_FUNCTION.match(function) or _SUPPORT_MODULE.match(module))


def is_mpi(frame: Frame) -> bool:
    function, file, module = _names(frame)
    return bool(looks_like_mpi(function) or _MPI_FILE.match(file) or _MPI_MODULE.match(module))


def is_starter(frame: Frame) -> bool:
    return bool(_STARTER.match(frame.function or ""))


def is_valgrind(frame: Frame) -> bool:
    """One of its replacements for malloc, memcpy and their like."""
    _, file, module = _names(frame)
    return module.startswith("vgpreload_") or file.startswith(("vg_replace_", "mc_replace_"))


def is_runtime(frame: Frame) -> bool:
    function, file, _ = _names(frame)
    return bool(_RUNTIME_FUNCTION.match(function) or _RUNTIME_FILE.match(file)) or is_starter(frame)


def is_python(frame: Frame) -> bool:
    function, file, _ = _names(frame)
    return bool(_PYTHON_FUNCTION.match(function) or _PYTHON_FILE.match(file))


def is_library(frame: Frame) -> bool:
    return bool(_LIBRARY_FUNCTION.match(frame.function or ""))


def is_main(frame: Frame) -> bool:
    return frame.function in ("main", "MAIN__", "MAIN_")
