"""Analyses and phrases, on plain records."""

import random

import pytest

from mpidbg.analysis.buffers.debug_registers import REGISTERS, share_registers
from mpidbg.errors import UsageError
from mpidbg.model import Arguments, Buffer, Call, Datatype, Frame, Rank, Run, Site, Thread
from mpidbg.model.ownership import frame_owner
from mpidbg.rankset import format_ranks, select_ranks
from mpidbg.read.symbols.names import plain_name
from mpidbg.render.listings import stack_lines


def test_rank_sets_survive_a_round_trip():
    generator = random.Random(1)
    for _ in range(200):
        ranks = sorted(generator.sample(range(40), generator.randint(1, 40)))
        assert select_ranks(format_ranks(ranks), range(40)) == ranks
    assert format_ranks([7, 0, 1, 2, 3]) == "0-3,7"
    assert select_ranks(" 0 - 2, 5,", range(8)) == [0, 1, 2, 5]


@pytest.mark.parametrize("text", ["", "3-1", "a", "1;2", "8", "0-999999999", "-1"])
def test_bad_rank_sets_are_refused(text):
    with pytest.raises(UsageError):
        select_ranks(text, range(8))


@pytest.mark.parametrize(
    ("module", "file", "function", "owner"),
    [
        ("/home/u/app", "/home/u/app.c", "main", "user"),
        ("/home/u/libmpiutils.so", "/home/u/u.c", "mpi_exchange", "user"),
        ("/home/u/app", "/usr/include/c++/12/bits/vector.tcc", "std::vector::reserve", "library"),
        ("/home/u/app", None, "std::vector::reserve", "library"),
        ("/home/u/p/lib/libpetsc.so.3", "/home/u/p/src/sf.c", "PetscSFBcast", "library"),
        ("/home/u/app", "/home/u/petsc-3.20/src/vec/sf.c", "PetscSFBcast", "library"),
        ("/home/u/ex2", "/home/u/petsc/src/ksp/ksp/tutorials/ex2.c", "main", "user"),
        ("/opt/mpi/lib/libmpi_usempif08.so.40", None, "mpi_isend_f08_", "mpi"),
        ("/opt/mpi/lib/libmpichfort.so.12", None, None, "mpi"),
        ("/env/mpi4py/MPI.cpython-311-x86_64-linux-gnu.so", None, None, "mpi"),
        ("/usr/bin/python3.11", None, "_PyEval_EvalFrameDefault", "python"),
        (None, "/env/lib/python3.11/site-packages/numpy/a.py", "f", "library"),
        (None, "/home/u/run.py", "<module>", "user"),
        ("/lib/libc.so.6", None, "free", "runtime"),
    ],
)
def test_whose_frame(module, file, function, owner):
    assert frame_owner(module, file, function) == owner


@pytest.mark.parametrize(
    ("spelled", "plain"),
    [
        (
            "void std::vector<A, std::allocator<A> >::_M_insert<A const&>(A const&)",
            "std::vector::_M_insert",
        ),
        ("Grid::operator<<(int) const", "Grid::operator<<"),
        ("(anonymous namespace)::step(double*) [clone .cold]", "step"),
        ("__solver_MOD_exchange", "solver::exchange"),
        ("main._omp_fn.0", "main"),
    ],
)
def test_function_names_read_as_written(spelled, plain):
    assert plain_name(spelled) == plain


def test_stacks_merge_where_they_agree():
    def rank(number, line, call):
        frames = [
            Frame("poll", module="libc.so.6", owner="runtime"),
            Frame("progress", module="libmpi.so.40", owner="mpi"),
            Frame("halo", "a.c", line),
            Frame("main", "a.c", 30),
            Frame("_start", module="a.out", owner="runtime"),
        ]
        helper = Thread(2, stack=Site(frames[:2]))
        main = Thread(1, [Call(call, Arguments(), state="running")], Site(frames))
        return Rank(number, pid=1, threads=[main, helper])

    ranks = [rank(n, *((12, "MPI_Send") if n == 2 else (9, "MPI_Recv"))) for n in range(4)]
    assert [line.rstrip() for line in stack_lines(ranks)] == [
        "ranks 0-3:",
        "  a.c:30 in main()",
        "  ranks 0-1,3:",
        "    a.c:9 in halo()",
        "    MPI_Recv",
        "  rank 2:",
        "    a.c:12 in halo()",
        "    MPI_Send",
    ]


def test_registers_cover_only_bytes_of_the_buffer():
    generator = random.Random(2)
    for _ in range(500):
        length, blocks = generator.randint(1, 20), generator.randint(1, 3)
        stride = length + generator.randint(1, 9) if blocks > 1 else 0
        extent = (blocks - 1) * stride + length + generator.choice([0, 3])
        datatype = Datatype(length * blocks, extent, (Run(0, length, stride, blocks),))
        buffer = Buffer("send", 4096 + generator.randrange(8), generator.randint(1, 3), datatype)
        own = {
            buffer.address + element * extent + block * stride + byte
            for element in range(buffer.elements)
            for block in range(blocks)
            for byte in range(length)
        }
        chunks = share_registers([buffer], REGISTERS)
        covered = {chunk.address + byte for chunk in chunks for byte in range(chunk.bytes)}
        assert {min(own), max(own)} <= covered <= own
        assert all(chunk.address % chunk.bytes == 0 for chunk in chunks)
        assert len(chunks) == REGISTERS or covered == own
