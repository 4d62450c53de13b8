"""mpidbg's entry into gdb:  gdb -x mpidbg.py attach [PID]

This file may be linked from anywhere. It finds the package beside the real file and leaves
sys.path alone.
"""

import importlib.util
import os
import sys


def _load_package() -> None:
    folder = os.path.join(os.path.dirname(os.path.realpath(__file__)), "mpidbg")
    spec = importlib.util.spec_from_file_location("mpidbg", os.path.join(folder, "__init__.py"))
    if spec is None or spec.loader is None or not os.path.isdir(folder):
        raise ImportError("a copy of mpidbg.py cannot work; link it: ln -s $(mpidbg gdb-script)")
    sys.modules["mpidbg"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["mpidbg"])


def _start_in_gdb() -> None:
    try:
        if sys.version_info < (3, 9):  # noqa: UP036 (gdb brings its own Python)
            raise ImportError("this gdb's Python is older than 3.9; conda-forge has a newer gdb")
        if "mpidbg" not in sys.modules:
            _load_package()
    except ImportError as error:
        sys.stderr.write(f"mpidbg: {error}\n")
    else:
        importlib.import_module("mpidbg.commands.startup").start()


if __name__ == "mpidbg":
    _load_package()  # a link in a script's folder must not hide the package from that script
elif "gdb" in sys.modules:
    _start_in_gdb()
else:
    sys.exit("mpidbg.py is for gdb:  gdb -x mpidbg.py attach [PID]")
