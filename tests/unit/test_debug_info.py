"""Lines and variables from each form of DWARF, and what a damaged file or a missing libdw costs."""

import ctypes
import os
import random
import shutil
import signal
import struct
import sys
from pathlib import Path

import pytest

from mpidbg.errors import MpidbgError
from mpidbg.model import Arguments, Datatype, Job, Operand, Rank, Request, Run
from mpidbg.model.contract import CONSTANTS
from mpidbg.model.observations import GivenBuffer
from mpidbg.read.symbols import Symbols, libdw, worker
from mpidbg.read.symbols.debug_info import DebugInfo
from mpidbg.read.symbols.elf import Elf
from mpidbg.read.symbols.machine_code import _arm_slot
from mpidbg.read.symbols.types import type_of
from mpidbg.read.symbols.variables import functions_at
from mpidbg.read.symbols.worker import in_worker
from mpidbg.snapshot.reading import finish_job
from mpidbg.snapshot.resolve import resolve
from tests.support.binaries import calls_in, sites_at
from tests.support.processes import run
from tests.support.programs import line_of, source

NAME = "inlined.c"
LINES = [
    [("inlined", line_of(NAME, "INLINED")), ("caller", line_of(NAME, "CALLER"))],
    [("leaves_by_a_jump", line_of(NAME, "JUMP")), ("caller", line_of(NAME, "TAIL CALLER"))],
]
ONLY_NAMES = [[("caller", None)]] * 2
SEPARATE = "objcopy --only-keep-debug lib.so lib.debug"
LINK = "objcopy --strip-debug --add-gnu-debuglink=lib.debug lib.so"


def built(flags="", then="true"):
    """The return addresses of the two calls in lib.so."""
    done = run(["gcc", "-g", "-O2", "-shared", "-fPIC", *flags.split(), source(NAME), "-olib.so"])
    assert done.returncode == 0, done.stderr
    calls = calls_in("lib.so", r"\w*(?:outside|leaves)")
    assert run(["sh", "-ec", then]).returncode == 0 and len(calls) == 2
    return calls


def lines_of(sites):
    return [[(frame.function, frame.line) for frame in site.stack] for site in sites]


def variables_at(return_address):
    """The names and sizes of those in scope, innermost first."""

    def task():
        elf = Elf(os.path.abspath("lib.so"))
        info = DebugInfo(elf, elf.debug_file)
        functions = functions_at(info, return_address - 1)
        return [(v.name, type_of(info, v.die).size) for one in functions for v in one.variables]

    return in_worker(task)


def views_at(symbols, sites):
    """Of 8 doubles at the bottom of each one's innermost frame, which has 256 bytes."""
    low, high = 1 << 20, (1 << 20) + 256
    double = Datatype(
        8, 8, (Run(0, 8),), "MPI_DOUBLE", element="MPI_DOUBLE", signature="MPI_DOUBLE/8*1"
    )
    posted = Request(
        0, "MPI_Send", Arguments(send=Operand(address=low, elements=8, datatype=double))
    )
    frames = b"".join(struct.pack("<13Q", 1 << 30, sp, *[0] * 11) for sp in (low, high))
    facts = {"low": low, "high": high, "home": CONSTANTS["HOME_STACK"], "frames": frames}
    return symbols.views([GivenBuffer(site, posted, "send", **facts) for site in sites])


def path_of_libdw():
    """For a worker."""
    libdw.description()
    return next(word for word in Path("/proc/self/maps").read_text().split() if "/libdw" in word)


def notes_of(symbols, sites):
    resolve(job := Job([Rank(0, phase="finalized", level="check", world_size=1)]), symbols)
    return finish_job(job, sites).notes


@pytest.mark.parametrize(
    ("flags", "then"),
    [
        ("", "true"),
        ("-xc++", "true"),
        ("-gdwarf-4", "true"),
        ("-gz", "true"),
        ("-gsplit-dwarf", "true"),
        ("-gsplit-dwarf -gdwarf-4", "true"),
        ("-flto", "true"),
        ("", "objcopy --remove-section=.debug_aranges lib.so"),  # as clang leaves it
        ("", f"{SEPARATE}; {LINK}"),
        ("-Wl,--build-id=none", f"{SEPARATE}; {LINK}; mkdir .debug; mv lib.debug .debug"),
    ],
)
def test_each_form_of_dwarf(flags, then):
    calls, symbols = built(flags, then), Symbols()
    sites = sites_at(symbols, "lib.so", calls)
    assert lines_of(sites) == LINES
    assert {frame.file for site in sites for frame in site} == {str(source(NAME))}
    assert [site[0].callee for site in sites] == ["outside"] * 2
    assert [variables_at(call)[:1] for call in calls] == [[("pair", 8)], [("grid", 2400)]]
    assert not notes_of(symbols, sites)


def test_the_size_of_a_class_comes_from_the_unit_that_defines_it():
    classes = "".join(
        f"namespace {space} {{ struct Grid {{ virtual void step(); int cells[{count}]; }}; }}\n"
        for space, count in (("coarse", 2), ("fine", 10))
    )
    Path("use.cpp").write_text(
        classes + "void send(int *); void f() { fine::Grid g; send(g.cells); }"
    )
    Path("grid.cpp").write_text(classes + "void coarse::Grid::step() {} void fine::Grid::step() {}")
    assert run(["gcc", "-g", "-shared", "-fPIC", "use.cpp", "grid.cpp", "-olib.so"]).returncode == 0
    (call,) = calls_in("lib.so", "_Z4send")
    assert variables_at(call) == [("g", 48)]


def test_a_debug_file_is_found_by_its_build_id(monkeypatch):
    monkeypatch.setattr("mpidbg.read.symbols.elf._DEBUG_FOLDER", os.getcwd())
    place = "mkdir -p .build-id/12; mv lib.debug .build-id/12/345678.debug"
    calls = built("-Wl,--build-id=0x12345678", f"{SEPARATE}; strip -g lib.so; {place}")
    assert lines_of(sites_at(Symbols(), "lib.so", calls)) == LINES


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_the_debug_file_of_another_build_is_not_believed(build_id):
    built(f"-Wl,--build-id={build_id} -g3", f"{SEPARATE}; mv lib.debug other")
    calls = built(f"-Wl,--build-id={build_id}", f"{SEPARATE}; {LINK}; mv other lib.debug")
    assert lines_of(sites_at(Symbols(), "lib.so", calls)) == ONLY_NAMES


def test_a_file_that_is_rebuilt_between_two_look_ups_gives_no_wrong_line():
    (first, second), symbols = built("-Wl,--build-id"), Symbols()
    build_id = Elf("lib.so").build_id
    assert lines_of(sites_at(symbols, "lib.so", [first], build_id=build_id)) == LINES[:1]
    built("-Wl,--build-id -g3")
    sites = sites_at(symbols, "lib.so", [second], build_id=build_id)
    (note,) = notes_of(symbols, sites)
    assert lines_of(sites) == [[(None, None)]] and "was rebuilt" in note


def test_a_source_that_has_moved_is_found_in_the_current_folder():
    calls = built(f"-fdebug-prefix-map={source(NAME).parent}=/moved/away")
    shutil.copy2(source(NAME), NAME)
    frame = sites_at(Symbols(), "lib.so", calls)[0][0]
    assert (frame.file, frame.text) == (os.path.realpath(NAME), "outside(pair); // INLINED")


def test_a_reading_without_lines_starts_no_process(monkeypatch):
    calls, symbols = built("-xc++"), Symbols(with_lines=False)
    monkeypatch.delattr(os, "fork")
    sites = sites_at(symbols, "lib.so", calls)
    assert [site.place for site in sites] == [(os.path.abspath("lib.so"), at) for at in calls]
    assert views_at(symbols, sites) == [None, None]


def test_without_libdw_there_are_names_and_one_note(monkeypatch):
    monkeypatch.setenv("MPIDBG_LIBDW", "libm.so.6")
    calls, symbols = built("-xc++"), Symbols()
    sites = sites_at(symbols, "lib.so", calls)
    (note,) = notes_of(symbols, sites)
    assert lines_of(sites) == ONLY_NAMES and "(lines, buffers)" in note and "libm.so.6" in note


def test_libdw_is_found_beside_gdb(monkeypatch):
    """As in a conda environment, on a system that has none."""
    for name, target in ("lib/libother.so", in_worker(path_of_libdw)), ("bin/gdb", sys.executable):
        Path(name).parent.mkdir()
        shutil.copy(target, name)
    monkeypatch.setattr(libdw, "_SONAME", "libother.so")
    with pytest.raises(MpidbgError, match="get elfutils from conda-forge"):
        in_worker(libdw.description)
    monkeypatch.setenv("MPIDBG_GDB", "bin/gdb")
    assert os.path.samefile(in_worker(libdw.description).partition(",")[0], "lib/libother.so")


def test_another_elfutils_in_the_process_is_not_called(monkeypatch):
    code = "void elf_begin(void) {} void elf_getscn(void) { __builtin_trap(); }"
    code += " void elf_nextscn(void) { __builtin_trap(); }"
    assert run(["gcc", "-shared", "-fPIC", "-xc", "-", "-oother.so"], input=code).returncode == 0
    monkeypatch.setenv("MPIDBG_LIBDW", in_worker(path_of_libdw))
    calls = built()

    def as_in_gdb():
        ctypes.CDLL("./other.so", os.RTLD_GLOBAL)
        return lines_of(sites_at(Symbols(), "lib.so", calls))

    assert in_worker(as_in_gdb) == LINES


def test_seeded_damage_costs_at_most_one_note():
    calls, intact = built("-xc++"), Path("lib.so").read_bytes()
    sections = [place for name, place in Elf("lib.so")._sections.items() if ".debug" in name]
    generator, outcomes = random.Random(15), set()
    for number in range(40):
        data = bytearray(intact)
        for offset, size in generator.choices(sections, k=generator.choice([1, 3, 20])):
            data[offset + generator.randrange(size)] = generator.randrange(256)
        Path(f"{number}.so").write_bytes(data)
        sites = sites_at(symbols := Symbols(), f"{number}.so", calls)
        views_at(symbols, sites)
        notes = notes_of(symbols, sites)
        assert len(notes) <= 1 and all(site.stack for site in sites), number
        assert notes or all(site.where.line for site in sites), number
        outcomes.add(any("libdw cannot read" in note for note in notes))
    assert outcomes == {False, True}


def test_a_file_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(worker, "_SECONDS", 1)
    calls = built("-gsplit-dwarf", "for file in *.dwo; do rm $file; mkfifo $file; done")
    sites = sites_at(symbols := Symbols(), "lib.so", calls)
    monkeypatch.delattr(os, "fork")  # it is not asked again
    views_at(symbols, sites)
    (note,) = notes_of(symbols, sites)
    assert lines_of(sites) == ONLY_NAMES and "lib.so: it took more than 1 s" in note


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (lambda: ctypes.string_at(8), "died .Segmentation fault"),
        (lambda: bytes(5 << 30), "MemoryError"),
    ],
)
def test_a_worker_fails_alone_and_in_silence(capfd, task, message):
    with pytest.raises(MpidbgError, match=message):
        in_worker(task)
    assert capfd.readouterr() == ("", "") and not os.listdir()


def test_a_worker_answers_where_sigchld_is_ignored():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert in_worker(os.getppid) == os.getpid()
    finally:
        signal.signal(signal.SIGCHLD, before)


@pytest.mark.parametrize(
    ("code", "address", "slot"),
    [
        ("f00000f0 115a40f9", 0x14C0, 0x200B0),  # adrp x16, 0x20000; ldr x17, [x16, #176]
        ("5f2403d5 10010090 110a40f9", 0x4005A0, 0x420010),  # the same after bti c
        ("f07bbfa9 10010090", 0x400580, None),  # stp, with which the table itself begins
    ],
)
def test_the_stubs_of_aarch64(code, address, slot):
    assert _arm_slot(bytes.fromhex(code), address) == slot
