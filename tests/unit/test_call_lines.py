"""Finding a call among instructions and in the line table."""

import sysconfig
from pathlib import Path

import pytest

from mpidbg.read.symbols.elf import Elf
from mpidbg.read.symbols.fortran import true_lines
from mpidbg.read.symbols.machine_code import call_before, with_tail_calls


@pytest.mark.debian
def test_any_bytes_of_a_real_program_may_look_like_a_jump():
    elf = Elf("/usr/lib/" + sysconfig.get_config_var("MULTIARCH") + "/libstdc++.so.6")
    calls = [call for at in range(0xB0000, 0xC0000) if (call := call_before(elf, at))]
    assert len(calls) > 100 and all(with_tail_calls(elf, call)[-1] == call for call in calls)
    assert elf.function_at(-1) is None


def test_optimised_branches_are_not_paired_by_their_order():
    lines = (
        "subroutine s",
        "select case (k)",
        "case (0)",
        "call f",
        "case (1)",
        "call f",
        "end select",
    )
    Path("order.f90").write_text("\n".join(lines))
    file = str(Path("order.f90").resolve())
    assert [true_lines(file, "f", [6, 6], is_plain) for is_plain in (True, False)] == [
        [4, 6],
        [6, 6],
    ]
