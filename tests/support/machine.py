"""Where things are, and what this machine can do."""

import os
import re
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parent
# From conda-forge, for what Debian's versions lack. scripts/install-tools makes them.
OPEN_MPI_5, MPICH_5, OLD_GLIBC = (
    str((ROOT / "build/tools" / name).resolve()) for name in ("openmpi5", "mpich5", "glibc")
)

_KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
CAN_STEP = os.uname().machine == "x86_64" and _KERNEL >= (5, 11)
HAS_PIDFDS = _KERNEL >= (5, 3)
CAN_TRAP = os.uname().machine == "x86_64"
