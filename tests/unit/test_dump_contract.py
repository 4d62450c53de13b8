"""`mpidbg dump` takes all that it knows from the shim's headers."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from mpidbg.model.contract import SCALARS, fields_of, layout, names_of
from mpidbg.paths import SHIM_SOURCES
from mpidbg.read.state.raw import meaning_of
from tests.support.commands import mpidbg
from tests.support.machine import ROOT
from tests.support.processes import run

NEW_RECORD = """
enum mpidbg_shade { MPIDBG_SHADE_LIGHT, MPIDBG_SHADE_DARK };

struct mpidbg_colour {
  uint32_t shade; /* enum mpidbg_shade */
  int32_t depth;
};
"""
WRITE_STATE = """
import struct
from mpidbg.model.contract import CONSTANTS, layout
header, table = layout("header"), layout("table")
data = bytearray(header.size) + struct.pack("<8xIi", 1, -5)
struct.pack_into("<QI", data, 0, CONSTANTS["MAGIC"], CONSTANTS["LAYOUT"])
at = header.offsets["tables"] + CONSTANTS["TABLE_COLOURS"] * table.size
struct.pack_into("<8x4I2Q", data, at, 8, 2, 2, 1, header.size, 16)
open("state", "wb").write(data)
"""


def test_a_new_table_needs_no_change_in_python():
    shutil.copytree(ROOT / "gdbext/mpidbg", "copy/mpidbg", ignore=shutil.ignore_patterns("*.c"))
    state = Path("copy/mpidbg/cshim/contract/state.h")
    text = state.read_text().replace(
        "  MPIDBG_TABLE_WORDS,", "  MPIDBG_TABLE_COLOURS,\n  MPIDBG_TABLE_WORDS,"
    )
    state.write_text(text + NEW_RECORD)
    copy = {"PYTHONPATH": "copy"}
    assert run([sys.executable, "-c", WRITE_STATE], env=copy).stderr == ""
    outcome = mpidbg("dump", "state", "-t", "colours", env=copy)
    assert outcome.stdout == "rank 0: state\n  colours[1] shade=dark depth=-5\n"


def test_each_comment_that_gives_a_meaning_names_something_that_exists():
    headers = "".join(path.read_text() for path in SHIM_SOURCES.glob("contract/*.h"))
    understood = 0
    for record in re.findall(r"struct mpidbg_(\w+) \{", headers):
        for field in fields_of(record):
            meaning = meaning_of(field)
            assert meaning or not re.search(r"mpidbg_|^text|^call number", field.comment), field
            if not meaning:
                continue
            understood += 1
            assert not meaning["enum"] or names_of(meaning["enum"])
            for name in filter(None, [meaning["count"], meaning["flag"]]):
                assert name in layout(record).offsets
            for name in filter(None, [meaning["item"], meaning["other"]]):
                assert name in SCALARS or layout(name).size
    assert understood > 30


@pytest.mark.parametrize(
    ("target", "status", "words"),
    [
        ("empty", 125, "neither a state file nor a core"),
        (ROOT / "README.md", 125, "neither a state file nor a core"),
        (".", 2, "no state and no core"),
        ("nonesuch", 2, "not a pid and not a file"),
        ("4194305", 2, "there is no process"),
    ],
)
def test_what_is_no_state_gets_one_line(target, status, words):
    Path("empty").touch()
    outcome = mpidbg("dump", target)
    assert (outcome.status, outcome.stdout, outcome.stderr.count("\n")) == (status, "", 1)
    assert words in outcome.stderr
