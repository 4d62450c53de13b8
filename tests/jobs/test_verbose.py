"""`--verbose` shows what mpidbg does, and what its hidden gdb complains of."""

import os
import re
from pathlib import Path

from tests.support.commands import checked
from tests.support.mpi import mpirun
from tests.support.programs import at

LOG_LINE = re.compile(r"^mpidbg\[\d+\] \d\d:\d\d:\d\d\.\d{3} (\w+): ", re.MULTILINE)


def test_the_log_follows_a_run_and_holds_no_argument(build):
    command = mpirun(2, build("hangs.c"), "probes", "--password=hunter2")
    outcome = checked(command, "--verbose", env={"API_TOKEN": "swordfish"})
    assert (outcome.status, outcome.kinds) == (66, ["deadlock"])
    assert {"child", "worlds", "node", "hang_detector"} <= set(LOG_LINE.findall(outcome.stderr))
    assert "deadlock proven: True" in outcome.stderr
    assert "hunter2" not in outcome.stderr and "swordfish" not in outcome.stderr


def test_the_errors_of_a_failing_gdb_are_kept(build):
    Path("gdb").write_text(
        "#!/bin/sh\n"
        "printf 'warning: \\033[2J no colours\\nImportError: no zlib\\nbye\\n' >&2\n"
        "yes 'more than a pipe holds' | head -n 50000 >&2\n"
    )
    Path("gdb").chmod(0o755)
    command = mpirun(2, build("crashes.c", "-w"), "null_function")
    outcome = checked(command, "--verbose", env={"MPIDBG_GDB": os.path.abspath("gdb")})
    assert outcome.places()["crashed"] == at("crashes.c", "null_function")
    (note,) = (note for note in outcome.report["notes"] if "could not run the extension" in note)
    assert "(ImportError: no zlib)" in note
    assert "no colours" in outcome.stderr and "\033" not in outcome.stderr
