"""Watches on variables, conditions, displays, `until` and `restart`, on real jobs."""

from functools import partial
from pathlib import Path

from tests.support.commands import Background
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.programs import at, line_of
from tests.support.started import play

c, cpp, f90 = (partial(at, f"changes.{suffix}") for suffix in ("c", "cpp", "f90"))


def test_four_ranks_with_all_their_debug_registers(build):
    script = [
        ("mpi watch dt if dt < 0", "MPI watchpoint 1 on dt if dt < 0, on ranks 0-3\n"),
        ("mpi watch field", "field has 800 bytes, and the debug registers cover 32"),
        ("mpi watch dt + 1", "is not in memory"),
        ("mpi watch dt if nonesuch", "the condition cannot be evaluated", "nonesuch"),
        ("mpi watch dt if step == 5", "no variable step is in scope"),
        ("mpi watch dt if dt = 1", "compare with =="),
        ("mpi watch field[40]", "MPI watchpoint 2 "),
        ("mpi watch -l shared", "MPI watchpoint 3 "),
        ("mpi watch -r 0-2 dt if $_new > $_old", "MPI watchpoint 4 "),
        ("mpi watch from_kernel", "on rank 3\nranks 0-2: from_kernel needs 1 debug register"),
        (
            "continue",
            f"rank 1: dt changed from 1 to -1 at {c('NEGATIVE')} in main() (MPI watchpoint 1)\n",
            f"rank 1 stopped by the write at {c('NEGATIVE')}\n",
        ),
        ("mpi watch -r 3 cell->flag", "is a bit field"),
        (
            "mpi continue -t 1",
            f"ranks 0,2: dt changed from 1 to 2 at {c('TWO')} in main() (MPI watchpoint 4)\n",
            "rank 1: dt changed from -1 to 2",
            "rank 3 still running in MPI_Barrier",
        ),
        ("mpi delete 1 4",),
        ("mpi watch -r 2 cell->visits", "MPI watchpoint 6 "),
        (
            "mpi continue",
            f"rank 2: cell->visits changed from 0 to 3 at {c('MEMBER')} in main()",
            f"ranks 0-1,3: field[40] changed from 0 to 2.5 at {c('COPY')} in main(), inside mem",
        ),
        ("mpi unwatch field[40]", "No longer watching field[40]."),
        ("mpi continue", f"ranks 0-3: shared changed from 0 to 7 at {c('THREAD')} in work(), on"),
        ("mpi finish", "ranks 0-3 went over to the main thread, at changes.c:"),
        ("mpi break", "MPI watchpoint 3 on shared, on ranks 0-3\nMPI watchpoint 5 on from_kernel"),
        (f"mpi until {c('ADD')}", f"ranks 0-3 at {c('ADD')}\n"),
        ("mpi watch sum", "MPI watchpoint 7 on sum, on ranks 0-3\n"),
        ("mpi all set var sum = 10",),
        ("mpi next", f"ranks 0-3: sum changed from 10 to 11 at {c('ADD')} in sum_to()"),
        ("mpi continue", "sum changed from 11 to 13"),
        ("mpi continue", "so MPI watchpoint 7 has ended", f"ranks 0-3 at {c('SHORT_SUM')}\n"),
        (f"mpi until {c('FREE')}", "rank 3: from_kernel changed from 0 to 9 some time before"),
        ("mpi delete",),
        ("mpi break", "None yet"),
    ]
    play(mpirun(4, build("changes.c")), script)


def test_stepping_displays_and_a_restart(build):
    script = [
        (f"mpi break {c('ADD')} if nonesuch > 1", "the condition cannot be evaluated", "nonesuch"),
        ("mpi break 9999", "9999"),
        ("mpi until nowhere", "nowhere is in no code that is loaded"),
        (f"mpi tbreak {line_of('changes.c', 'BARRIER')}", "MPI temporary breakpoint 1 at"),
        ("mpi continue", f"ranks 0-1 at {c('BARRIER')}\n"),
        ("mpi display step + rank", "MPI display 2 of step + rank", "  rank 0: 0\n  rank 1: 1\n"),
        (f"mpi break {c('STEPS')} if rank < 0", "MPI breakpoint 3 "),
        ("mpi next 4", f"ranks 0-1 at {c('BARRIER')}\n", "  rank 0: 1\n  rank 1: 2\n"),
        ("mpi watch -r 1 ghosts[19000]", "MPI watchpoint 4 "),
        ("mpi watch -r 0 cell->mass", "MPI watchpoint 5 "),
        ("mpi until", f"ranks 0-1 at {c('MEMBER')}\n"),
        ("mpi continue -t 1", f"from 0 to 4 at {c('LARGE')} in main(), inside MPI_Sendrecv"),
        (
            "mpi restart",
            "Started 2 ranks",
            "MPI display 2 of",
            f"MPI breakpoint 3 at {c('STEPS')} if rank < 0, on ranks 0-1\n",
            "MPI watchpoint 4 on ghosts[19000], on rank 1\n",
            "MPI watchpoint 5 on cell->mass is deleted",
        ),
        (f"mpi tbreak -r 1 {c('NEGATIVE')}", "MPI temporary breakpoint 6 "),
        ("continue", f"rank 1 at {c('NEGATIVE')}\n", "2: step + rank\n", "  rank 1: 4\n"),
        ("continue", "rank 1: ghosts[19000] changed from 0 to 4"),
        (f"mpi until {c('SHORT_SUM')}", f"ranks 0-1 at {c('SHORT_SUM')}\n"),
        ("mpi step 3", f"ranks 0-1 at {c('ADD')}\n"),
        (f"mpi until {line_of('changes.c', 'LOOP') - 1}", f"ranks 0-1 at {c('SHORT_SUM')}\n"),
        ("mpi continue", "ranks 0-1 ended"),
    ]
    answers = play(mpirun(2, build("changes.c")), script)
    assert "step + rank" not in answers[-2]  # it is out of scope there


def test_fortran(build):
    script = [
        ("mpi watch counts", "counts is not allocated"),
        (f"mpi until {f90('READY')}", f"ranks 0-1 at {f90('READY')}\n"),
        ("mpi watch handle", "MPI watchpoint 1 on request #1, on rank 0\n", "#1 MPI_Irecv from"),
        ("mpi watch one", "MPI watchpoint 2 on one, on ranks 0-1\n"),
        ("mpi watch --variable handle", "MPI watchpoint 3 on handle"),
        ("mpi delete 2-3",),
        ("mpi delete 2", "there is no MPI breakpoint, watch or display 2;"),
        ("mpi watch grid%density(1,:)", "grid%density(1,:) "),
        (f"mpi break {f90('BARRIER')} if step==5", "MPI breakpoint 4 "),
        ("mpi continue", "request #1 is over", f"ranks 0-1 at {f90('BARRIER')}\n"),
        ("mpi watch time IF step == 7", "MPI watchpoint 5 on time if step == 7"),
        ("mpi continue", f"ranks 0-1: time changed from 3 to 3.5 at {f90('TIME')}"),
        ("mpi delete",),
        ("mpi watch grid%density(-1,2)", "MPI watchpoint 6 "),
        ("mpi watch counts if counts(2) > 0 .and. $_old(2) == 0", "MPI watchpoint 7 "),
        ("mpi watch lone", "MPI watchpoint 8 "),
        ("mpi continue", f"grid%density(-1,2) changed from 1 to 3 at {f90('DENSITY')}"),
        ("mpi unwatch GRID%density(-1, 2)", "No longer watching grid%density(-1,2)."),
        ("mpi continue", f"counts changed from (0, 0, 0) to (0, 4, 0) at {f90('COUNTS')}"),
        ("mpi continue", f"lone changed from 0 to 5 at {f90('LONE')}"),
        ("mpi delete",),
        ("mpi until halve", f"ranks 0-1 at {f90('HALVE')}\n"),
        ("mpi watch length", "MPI watchpoint 9 "),
        ("mpi continue", f"length changed from 8 to 4 at {f90('HALVE')}"),
        ("mpi continue", f"length changed from 4 to 1 at {f90('WIDTH')}"),
        ("mpi continue", "so MPI watchpoint 9 has ended", "ranks 0-1 ended"),
    ]
    play(mpirun(2, build("changes.f90")), script)


def test_an_optimised_fortran_program(build):
    script = [
        ("mpi watch time", "MPI watchpoint 1 on time", ", on rank 0\n"),  # gdb 18 adds its module
        ("mpi continue", f"rank 0: time changed from 0 to 0.5 at {f90('TIME')}"),
    ]
    play(mpirun(1, build("changes.f90", "-O2")), script)


def test_cpp(build):
    script = [
        ("mpi until Solver::sweep", f"rank 0 at {cpp('FILL')}\n"),
        ("mpi watch field[5]", "MPI watchpoint 1 "),
        ("mpi watch sweeps", "MPI watchpoint 2 "),
        ("mpi watch residual", "MPI watchpoint 3 "),
        ("mpi continue", f"field[5] changed from 0 to 1.5 at {cpp('FILL')} in Solver::sweep()"),
        ("mpi continue", f"sweeps changed from 0 to 1 at {cpp('COUNT')}"),
        ("mpi continue", f"residual changed from 1 to 0.25 at {cpp('RESIDUAL')}"),
        (f"mpi until {cpp('THROW')}", f"rank 0 at {cpp('THROW')}\n"),
        ("mpi watch local", "MPI watchpoint 4 "),
        (f"mpi tbreak {cpp('END')}",),
        ("mpi continue", "local is gone with the frame of give_up()", f"rank 0 at {cpp('END')}\n"),
    ]
    play(mpirun(1, build("changes.cpp")), script)


def test_the_condition_of_a_pending_breakpoint_is_reported_once(build):
    library = build("plugin.c", "-shared", "-fPIC")
    script = [
        ("mpi break complete if nonesuch", "MPI breakpoint 1 waits for complete to be loaded"),
        ("mpi continue", "ranks 0-1: MPI breakpoint 1 stops", "nonesuch", "ranks 0-1 at plugin.c:"),
        ("mpi continue", "ranks 0-1 at plugin.c:"),
    ]
    command = mpirun(2, build("plugin_host.c", "-fPIC"), "completes", library, "now")
    _, first, second = play(command, script)
    assert (first.count("nonesuch"), second.count("nonesuch")) == (1, 0)


def test_an_attached_job_is_not_restarted_and_runs_on_without_its_watches(build):
    job = Background(mpirun(2, build("overwrite_later.c"), "wait"), "--level", "watch").ready(2)
    refusal, *watches = gdb_answers(
        job.pid,
        "mpi restart",
        "mpi watch copy[0]",
        f"mpi tbreak {at('overwrite_later.c', 'FINALIZE')}",
        "mpi watch -r 1 out[2]",
        f"shell touch {Path.cwd()}/go",
        "mpi continue",
    )
    assert refusal.startswith("only a job that was started with `mpidbg attach -- mpirun")
    assert "MPI watchpoint 1 on copy[0] in main(), on ranks 0-1" in watches[0]
    assert "copy[0] changed from" in watches[-1] and "inside MPI_Recv" in watches[-1]
    job.finish().assert_clean()
