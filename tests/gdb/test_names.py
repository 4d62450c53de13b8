"""Names mean at the prompt what they mean to the programmer."""

from pathlib import Path

import mpidbg
from tests.support.commands import Background, checked
from tests.support.debugger import gdb_answers
from tests.support.mpi import mpirun
from tests.support.programs import at, source
from tests.support.started import play

EVAL = "python import mpidbg; print([rank.eval({!r}) for rank in mpidbg.open().ranks])"


def check(job, script):
    """Each command's answer must hold the text that it is paired with."""
    answers = gdb_answers(job.pid, *script)
    assert len(answers) == len(script)
    wrong = {
        command: answer
        for (command, expected), answer in zip(script.items(), answers)
        if expected not in answer
    }
    assert not wrong


def test_fortran(build):
    job = Background(mpirun(2, build("scopes.f90")), "--hold").blocked(2)
    state, solve = "    [in module state]\n", "    [in solver::solve()]\n"
    printed = {
        "step": f"ranks 0-1: 5{state}",
        "TIME + y0 * Index": f"ranks 0-1: 2.75{state}",
        "size(field) + size": f"ranks 0-1: 20{state}",
        "first%step + first%weights(halo)": f"ranks 0-1: 79{state}",
        "count": f"ranks 0-1: 1{state}",
        "tally": "ranks 0-1: 2    [in module spare]\n",
        "old": "ranks 0-1: 50    [in module extra]\n",
        "hidden": "ranks 0-1: 22    [in module extra]\n",
        "passes": "ranks 0-1: 6    [in ",
        "unused": "ranks 0-1: 30    [in module spare]\n",
        "twice": "ranks 0-1: twice could be extra::twice or spare::twice\n",
        "Spare::twice": "ranks 0-1: 1\n",
        "kind + cycles": "ranks 0-1: 20\n",
        "budget": "ranks 0-1: 64    [in common /limits/]\n",
        "rank": f"rank 0: 0{solve}rank 1: 1{solve}",
        "k + limit": "rank 1: 13    [k in solver::solve(), limit in exchange()]\n",
        "field(rank:rank+1, 1)": "rank 1: (1, 1) ",
        "inlet%step + walls(2)%behind%weights(halo)": f"ranks 0-1: 79{state}",
        "walls(2)%behind": "ranks 0-1: ( step = 77, weights = (1, 2, 3), shape = (4, 5) ) ",
        "inlet%Kind == 'slip'": f"ranks 0-1: .TRUE.{state}",
        # gdb alone follows a null pointer after `.and.`, and binds `.not.` too tightly.
        "step > 0 .and. inlet%step > 0 .and. (first%shape(2) > 9 .or. .not. size == 1)": ".TRUE.",
        "step < 0 .and. walls(1)%behind%step > 0": ".FALSE.",
        'time > 1.0_dp .and. inlet%kind == "slip"': ".TRUE.",
        "erf": "ranks 0-1: no variable erf was found, only a library's function\n",
    }
    relax = at("scopes.f90", "RELAX")
    check(
        job,
        {
            **{f"mpi all print {expression}": text for expression, text in printed.items()},
            "mpi all -f RELAX output/x step + tolerance": "ranks 0-1: 0xe\n",
            'mpi all printf "%d of 1_a\\n", step': "ranks 0-1: 5 of 1_a ",
            "mpi all whatis rank": "ranks 0-1: type = integer(kind=4) ",
            EVAL.format("step + rank"): "[5, 6]\n",
            f"mpi break {relax} if me == 1": "no variable me is in scope there",
            f"mpi break {relax} if first%no > 1": "no member named no",
            f"mpi break {relax} if erf == 1": "no variable erf is in scope there; a condition",
            f"mpi break {relax} if step = 5": "compare with ==",
            f"mpi break {relax} if step == 5 .and. rank /= 0": "MPI breakpoint 1 at",
        },
    )


def test_gdbs_own_print_and_conditions_see_module_variables(build):
    step = at("scopes.f90", "STEP")
    play(
        mpirun(2, build("scopes.f90")),
        [
            (f"mpi tbreak {step}",),
            ("mpi continue",),  # no library is loaded from here on, which would mend a condition
            (f"break {step} if step == 3 .or. step == 5", "Breakpoint"),
            ("mpi continue", f"ranks 0-1 at {step}"),
            ("mpi all print step", "ranks 0-1: 3\n"),
            ("print step", " = 3\n"),
            ("condition $bpnum time > 0.6 .and. gamma > 1",),
            ("continue", "hit Breakpoint"),
            ("p/x step + 10", " = 0xe\n"),
            ("print unused", "[in module spare]\n$", " = 30\n"),
            ("print twice", "twice could be extra::twice or spare::twice"),
            ("print nothing", 'No symbol "nothing"'),
            ("print $nothing", "void"),
            ("help print", "Usage: print [[OPTION]"),
            ("condition $bpnum erf == 1", "may never hold: no variable erf"),
        ],
    )


def test_a_librarys_modules_in_a_core(build):
    library = build("scopes_library.f90", "-fopenmp", "-shared", "-fPIC")
    program = build("scopes_caller.f90", "-fopenmp", f"-I{library.parent}", library)
    checked(mpirun(1, program), "--cores")
    (cores,) = Path().glob("*.cores")
    (rank,) = mpidbg.open(str(cores)).ranks
    values = {"step": 17, "time": 4.5, "clock * iteration": 9, "private_copy": 3}
    assert {expression: rank.eval(expression) for expression in values} == values


def test_cpp_with_openmp(build):
    program = build("scopes.cpp", "-fopenmp", "-x", "c", source("scopes_other.c"))
    job = Background(mpirun(3, program), "--hold").blocked(3)
    iterate = "    [in Solver::iterate()]\n"
    printed = {
        "k": f"ranks 0-1: 3{iterate}rank 2: 50    [in detour()]    <-- differs\n",
        "shadowed": "ranks 0-2: 1\n",
        "shadowed + k": f"ranks 0-2: 5{iterate}",
        "slot + unshared + index": "ranks 0-2: 23    [slot in exchange(), unshared in Solver",
        "time + inherited + instances": f"ranks 0-2: 14{iterate}",
        "level + threshold + retries": "ranks 0-2: 105\n",
        "limit": f"ranks 0-2: 14{iterate}",
        "alias": "ranks 0-2: 8    [in main()]\n",
        "weights[1]@2": "ranks 0-2: {2, 3}    [in scopes_other.c]\n",
        "gravity": "ranks 0-2: 9.5    [as physics::gravity]\n",
        "order": "ranks 0-2: order could be output::order or physics::order\n",
    }
    check(
        job,
        {
            **{f"mpi all print {expression}": text for expression, text in printed.items()},
            "mpi all set var index = 9": "ranks 0-2: done    [in main()]\n",
            "mpi all -f main print/x index": "ranks 0-2: 0x9\n",
            "mpi all -f iterate print threshold": "ranks 0-2: 5\n",
            "mpi all -f detour print depth": "ranks 0-1: is not in detour()\nrank 2: 0 ",
            "mpi all -f 99 print k": "ranks 0-2: has no frame 99\n",
            "mpi all -t 1 print mine": "ranks 0-2: 10\n",
            "mpi all -t 1 print k": "ranks 0-2: 3    [in Solver::iterate() on thread 0]\n",
            "mpi all -t 2 print k": "ranks 0-2: has no thread 2\n",
            EVAL.format("k + tolerance"): "[36, 36, 83]\n",
            "mpi all -r 2 up": "rank 2:\n  #",
            # Each of these crashed gdb 13.
            "mpi all frame function main": "solver.iterate(",
            "info frame function exchange": "args: slot=2",
            "select-frame function exchange": "",
            "frame function main": "solver.iterate(",
            "print index": "= 9\n",
            # The selected frame has it, but there it is only libc's function.
            "mpi break detour if index > 1": "no variable index is in scope there",
        },
    )


def test_a_variable_that_is_optimised_out_is_not_taken_from_another_frame(build):
    job = Background(mpirun(2, build("optimised_out.c", "-O2")), "--hold").blocked(2)
    loss = "count is optimised out in wait_for(); there is another in main()\n"
    check(
        job,
        {
            "mpi all print count": f"ranks 0-1: {loss}",
            "mpi all print count + 1": f"ranks 0-1: {loss}",
            "mpi all -f main print count": "ranks 0-1: 7\n",
            f"mpi break {at('optimised_out.c', 'WAIT')} if count > 1": "optimised out there",
        },
    )


def test_an_element_is_refused_where_the_bounds_are_lost(build):
    """gdb 13 would crash on the first, and read another element for the second."""
    job = Background(mpirun(1, build("lost_bounds.f90", "-O2")), "--hold").blocked(1)
    check(
        job,
        {
            "mpi all print shaped(1,1)": "rank 0: shaped is optimised out",
            "print shaped(1,1)": "",
            "mpi all print sized(2,2)": "the compiler has left out the bounds of sized",
            "mpi array sized@(4,4)": "sum 16",
        },
    )
