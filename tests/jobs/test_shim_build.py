"""What the build has to get right although no finding would show it."""

import re

from mpidbg.build.shim import DEBUG_COPY_NAME, shim_for
from mpidbg.paths import ROOM_TO_BUILD
from tests.support.machine import ROOT
from tests.support.mpi import mpi_tool
from tests.support.processes import run

# One or two from each file on a message's way.
INLINED = """
    call_open call_forward call_leave site_cache_trace map_remove range_index_add plan_follow
    plan_follow_next request_post request_open request_finish request_close buffers_start
    buffer_claim buffers_unclaim counts_add_send counts_add_receive scope_of region_of checksum
""".split()
FAST = "MPI_Isend MPI_Irecv MPI_Wait MPI_Test begin_Isend wrap_Waitall give_buffers".split()


def test_a_message_costs_no_call_for_an_event_or_a_small_step():
    sources = {path: path.read_text() for path in ROOT.glob("cshim/*/*.c")}
    assert all(any(f"{name}(" in text for text in sources.values()) for name in INLINED)
    checks = "|".join(path.stem for path in sources if path.parent.name == "check")
    forbidden = re.compile(rf"(({checks}|buffer_events|watch_events)_)?on_\w+|{'|'.join(INLINED)}")
    library = shim_for(mpi_tool("mpicc"), print).with_name(DEBUG_COPY_NAME)
    listing = run(["objdump", "-d", library]).stdout
    bodies = re.findall(r"^\w+ <(\w+)(?![\w.]*cold)[\w.]*>:\n(.*?)\n\n", listing, re.M | re.S)
    callees = {
        name: set(re.findall(r"\s(?:callq?|jmpq?|bl?)\s+\w+ <(\w+)", body))
        for name, body in bodies
        if name in FAST
    }
    assert callees.keys() == set(FAST) and "give_buffers" in callees["begin_Isend"]
    assert [(f, name) for f in FAST for name in callees[f] if forbidden.fullmatch(name)] == []


def test_only_the_debug_copy_has_lines():
    library = shim_for(mpi_tool("mpicc"), print)
    symbols = run(["nm", library]).stdout
    (address,) = re.findall(r"(\w+) t mpidbg__observations_init$", symbols, re.MULTILINE)
    copy = library.with_name(DEBUG_COPY_NAME)
    assert "record/observation.c:" in run(["addr2line", "-i", "-e", copy, address]).stdout
    assert ".debug_" not in run(["objdump", "-h", library]).stdout


def test_no_private_name_of_the_shim_can_be_taken_for_the_programs():
    symbols = run(["nm", shim_for(mpi_tool("mpicc"), print)]).stdout
    functions = re.findall(r" t (\S+)$", symbols, re.MULTILINE)
    assert len(functions) > 100
    assert [name for name in functions if not name.startswith(("mpidbg__", "_"))] == []


def test_the_room_that_a_build_asks_for_keeps_up_with_the_shim():
    """Its work folder grows to three times what it leaves, without the temporary files."""
    library = shim_for(mpi_tool("mpicc"), print)
    left = library.stat().st_size + library.with_name(DEBUG_COPY_NAME).stat().st_size
    assert 4 * left < ROOM_TO_BUILD
