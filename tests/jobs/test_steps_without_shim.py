"""Steps of a script, and whole jobs, that run without the shim."""

import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from mpidbg.build.shim import _fingerprint
from mpidbg.build.toolchain import find_mpicc, toolchain_of
from tests.support.commands import Background, checked, mpidbg
from tests.support.machine import MPICH_5
from tests.support.mpi import IS_MPICH, MPI_SETTINGS, PYTHON, mpi_tool, mpirun
from tests.support.processes import run

PROGRAM = "own_collective.c"
WITHOUT = "own_collective runs without the shim; pass LD_PRELOAD and the MPIDBG_ variables on to it"


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o700)
    return f"./{name}"


def cleared():
    """`env -i`, with what MPI needs to run in a test."""
    kept = [*MPI_SETTINGS, "HOME", "PATH", "TEST_MARK", "TMPDIR"]
    return shlex.join(["env", "-i", *(f"{name}={os.environ[name]}" for name in kept)])


def the_reason(outcome):
    """The one cause of blindness, which is in the report and was said once."""
    (reason,) = outcome.blind["deadlocks"]
    assert re.findall("^mpidbg: not checked: (.*)", outcome.stderr, re.MULTILINE) == [reason]
    states = {e["state"] for e in outcome.report["coverage"] if e["reason"] == reason}
    assert states == {"blind"}
    return reason


@pytest.fixture
def launch(build):
    return lambda scenario, *wrapper: shlex.join(mpirun(2, *wrapper, build(PROGRAM), scenario))


@pytest.mark.parametrize("way", ["env -i", "unset", "in each rank", "inner script", "system()"])
def test_a_short_step_between_checked_ones(launch, way):
    step = launch("reduce")
    lost = {
        "env -i": f"{cleared()} {step}",
        "unset": f"(unset MPIDBG_JOB; {step})",
        "in each rank": launch("reduce", "env", "-u", "LD_PRELOAD"),
        "inner script": f"{cleared()} {script('inner', step)}",
        "system()": shlex.join(
            [PYTHON, "-c", f"import os; del os.environ['LD_PRELOAD']; os.system({step!r})"]
        ),
    }[way]
    outcome = checked([script("job", f"{launch('broadcast')}\n{lost}\n{launch('broadcast')}")])
    outcome.assert_clean()
    assert the_reason(outcome) == WITHOUT
    assert ("deadlocks", "ran") in {(e["check"], e["state"]) for e in outcome.report["coverage"]}


def test_a_step_that_hangs_is_told_while_it_runs(launch):
    inner = script("inner", f"exec {launch('deadlock')}")
    job = Background([script("job", f"exec {cleared()} {inner}")])
    job.ready(2).wait_for(lambda: WITHOUT in job.stderr, "it was told")
    assert "messages" in mpidbg("inspect", job.pid, "--no-stacks").blind
    job.process.send_signal(signal.SIGTERM)
    assert the_reason(job.finish()) == WITHOUT
    assert WITHOUT in job.stderr


def test_python_without_the_shim():
    code = (
        "from mpi4py import MPI; import os, time\nwhile not os.path.exists('go'): time.sleep(.01)"
    )
    job = Background(["env", "-u", "LD_PRELOAD", PYTHON, "-c", code])
    job.wait_for(lambda: "runs without the shim" in job.stderr, "it was told")
    Path("go").touch()
    assert the_reason(job.finish()).startswith("python")


@pytest.mark.parametrize(
    ("setting", "option", "is_lost"),
    [
        ("", "--export=NONE", True),
        ("", "--export TOKEN=secret", True),
        ("SLURM_EXPORT_ENV=NONE", "", True),
        ("SLURM_EXPORT_ENV=NONE", "--export=ALL,A=1", False),
        ("", "", False),
    ],
)
def test_slurm_steps_that_export_too_little(build, setting, option, is_lost):
    """Their tasks are no children of srun, and may be on other nodes."""
    shutil.copy(shutil.which("true"), "srun")
    steps = f"{setting} ./srun {option} -n 2 {build(PROGRAM)}; ./srun --export=NONE hostname"
    outcome = checked([script("job", steps)])
    if is_lost:
        assert the_reason(outcome).startswith("own_collective runs without the shim, as Slurm's")
    else:
        assert (outcome.stderr, outcome.blind) == ("", {})
    assert "secret" not in outcome.stderr


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_static_mpi_beside_a_checked_step(build, launch, flags):
    static = build("static_mpi.c", *flags, mpi=None)
    outcome = checked([script("job", f"{launch('reduce')}; {static}")])
    assert the_reason(outcome).startswith("static_mpi has MPI linked statically")


def test_another_mpi_is_told_while_it_hangs(build, launch):
    other = "openmpi" if IS_MPICH else "mpich"
    step = shlex.join(mpirun(1, build(PROGRAM, mpi=other), "reduce_and_wait", mpi=other))
    job = Background([script("job", f"{launch('reduce')}; {step}")])
    job.ready(1).wait_for(lambda: "is not the MPI that the shim" in job.stderr, "it was told")
    Path("go").touch()
    assert the_reason(job.finish()).startswith("own_collective uses /")


def test_the_standard_abi():
    source = "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0) || MPI_Finalize(); }\n"
    command = mpi_tool("mpicc_abi", MPICH_5), "-xc", "-", f"-Wl,-rpath,{MPICH_5}/lib", "-o", "abi"
    assert run(command, input=source).returncode == 0
    own = find_mpicc(["./abi"], None)  # the matrix builds its shim
    assert own == mpi_tool("mpicc_abi", MPICH_5)
    assert _fingerprint(own) != _fingerprint(mpi_tool("mpicc", MPICH_5))
    outcome = checked(mpirun(1, "./abi", mpi=MPICH_5), "--mpicc", mpi_tool("mpicc", MPICH_5))
    assert outcome.status == 0 and "libmpi_abi" in the_reason(outcome)


def test_a_rank_without_room_for_its_state(build, launch):
    tight = f"(ulimit -S -f 1; exec {build(PROGRAM)} reduce) 2>&1 | cat >/dev/null"
    outcome = checked([script("job", f"{launch('reduce')}; {tight}")])
    assert "could not make its state file (File too large)" in outcome.blind["deadlocks"][0]


def test_a_job_without_mpicc():
    outcome = checked([shutil.which("true")], env={"PATH": "/nonexistent"})
    assert "no mpicc" in the_reason(outcome)


def compiler_alone(own_tools):
    """An environment whose PATH has only mpicc and gcc. That gcc has `own_tools` elsewhere."""
    Path("bin").mkdir()
    script("bin/mpicc", "echo gcc")
    answers = "".join(f"*={name}) echo {shutil.which(name)};; " for name in own_tools)
    script("bin/gcc", f'case "$1" in {answers}*) echo "${{1#*=}}";; esac')
    return {"PATH": str(Path("bin").absolute())}


def test_a_job_without_objcopy():
    outcome = checked([shutil.which("true")], env=compiler_alone(["objdump"]))
    assert "no objcopy to build the shim with: install binutils" in the_reason(outcome)


def test_binutils_that_only_the_compiler_finds(monkeypatch):
    expected = shutil.which("objdump"), shutil.which("objcopy")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", compiler_alone(["objdump", "objcopy"])["PATH"])
        toolchain = toolchain_of("mpicc")
    assert (toolchain.objdump, toolchain.objcopy) == expected


def test_a_script_without_mpi_is_silent(build):
    steps = (
        f"env -i /bin/sh -c 'ls; echo mpirun'; {cleared()} cp {build(PROGRAM)} copy;"
        f" {cleared()} {mpi_tool('mpirun')} --version; env -i {PYTHON} -c pass"
    )
    outcome = checked([script("job", steps)])
    assert (outcome.status, outcome.stderr, outcome.blind) == (0, "", {})


def test_a_compiler_without_show_still_gives_its_mpi():
    """As Cray's cc, without which the job would run unchecked."""
    crays = script("cc", f'[ "$1" != -show ] && exec {mpi_tool("mpicc")} "$@"')
    (flag,) = toolchain_of(crays).flags
    assert flag in toolchain_of(mpi_tool("mpicc")).flags


def over_ssh(*words):
    """To a node that is this one, but gets nothing of the environment."""
    ssh = script("ssh", 'shift; exec env -i /bin/sh -c "$*"')
    return checked(["env", ssh, "node", *words]).stdout


@pytest.mark.parametrize(
    ("path", "word", "option"),
    [
        ("bin/orted", "A=1; B=2 bin/orted", "-mca"),
        ("bin/prted", "bin/prted", "--prtemca"),
        ("my mpi/hydra_pmi_proxy", '"my mpi/hydra_pmi_proxy"', "--control-port"),
        ("bin/hydra_bstrap_proxy", "bin//hydra_bstrap_proxy", "--upstream-host"),
    ],
)
def test_a_daemon_that_is_started_over_ssh_gets_the_shim(path, word, option):
    Path(path).parent.mkdir()
    script(path, 'echo "$* with $LD_PRELOAD"')
    assert re.fullmatch(rf"{option} 1 with \S*libmpidbg\S*\n", over_ssh(word, option, "1"))


@pytest.mark.parametrize("words", ["orted", "hydra_pmi_proxy -u me", "orted.log -mca"])
def test_a_command_for_ssh_that_only_names_a_daemon_is_left_alone(words):
    assert over_ssh("echo", *words.split()) == f"{words}\n"
