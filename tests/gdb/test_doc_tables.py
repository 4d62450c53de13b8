"""The manual's tables are those that scripts/make_docs.py makes from the code."""

import shutil
import sys
from pathlib import Path

from tests.support.machine import ROOT
from tests.support.processes import run

MAKE_DOCS = [sys.executable, ROOT / "scripts/make_docs.py"]


def test_the_tables_are_up_to_date():
    done = run([*MAKE_DOCS, "--check"])
    assert done.returncode == 0, done.stderr


def test_a_stale_or_missing_table_is_noticed():
    shutil.copytree(ROOT / "docs", "docs")
    page = Path("docs/command-line.md")
    page.write_text(page.read_text().replace("| `--cores` |", "| `--core` |"))
    Path("docs/gdb.md").unlink()
    done = run([*MAKE_DOCS, "--check", "docs"])
    assert done.returncode == 1
    assert "command-line.md is out of date" in done.stderr
    assert "no page has the table mpi-commands" in done.stderr
