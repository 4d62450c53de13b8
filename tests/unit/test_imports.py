"""The package's imports point one way, and what gdb loads needs only the standard library."""

import ast
import graphlib
import importlib.machinery
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2] / "gdbext"

# Each part may import those in earlier rows. Parts in one row know nothing of each other.
LOADED_BY_GDB = [
    {"errors", "version", "environment", "garbage"},
    {"paths", "rankset", "wire"},
    {"model"},
    {"phrases"},
    {"read", "analysis", "render"},
    {"log", "exit_status"},
    {"report"},
    {"output"},
    {"scripting", "snapshot"},
    {"cluster"},
    {"commands"},
    {"__init__"},  # the API for scripts
    {"scripts"},
]
LAYERS = [
    *LOADED_BY_GDB,
    {"progress"},
    {"build", "valgrind", "plot", "trace"},
    {"run", "interactive"},
    {"cli"},
    {"__main__"},
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}
OWN_PROCESS = "mpidbg.cluster.relay"  # which nothing imports, so it may use ClusterShell

MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(SOURCE.glob("mpidbg/**/*.py"))
}


def part_of(module):
    return [*module.split("."), "__init__"][1]


def statements(tree, at_run_time):
    """Imports at any depth, with those under `if TYPE_CHECKING` left out on request."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield node
        elif isinstance(node, ast.expr):
            continue
        elif not (
            at_run_time and getattr(getattr(node, "test", None), "id", "") == "TYPE_CHECKING"
        ):
            yield from statements(node, at_run_time)


TREES = {module: ast.parse(path.read_text()) for module, path in MODULES.items()}


def imports_of(module, at_run_time=False):
    package = MODULES[module].relative_to(SOURCE).parts[:-1]
    found = set()
    for node in statements(TREES[module], at_run_time):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
            continue
        start = package[: len(package) - node.level + 1] if node.level else ()
        base = ".".join([*start, *filter(None, [node.module])])
        for alias in node.names:
            found.add(f"{base}.{alias.name}" if f"{base}.{alias.name}" in MODULES else base)
    return found


IMPORTS = {module: imports_of(module) for module in MODULES}


def is_standard(name):
    """Asks the library's own folders, since Python 3.9 has no list."""
    library = Path(sysconfig.get_path("stdlib"))
    folders = [str(library), str(library / "lib-dynload")]
    top = name.partition(".")[0]
    return top in sys.builtin_module_names or bool(
        importlib.machinery.PathFinder.find_spec(top, folders)
    )


def test_every_part_has_a_layer():
    assert set(map(part_of, MODULES)) == set(LAYER_OF)


def test_a_part_imports_only_earlier_layers():
    wrong = [
        f"{module} imports {other}"
        for module, imported in IMPORTS.items()
        for other in imported & MODULES.keys()
        if part_of(other) != part_of(module)
        and LAYER_OF[part_of(other)] >= LAYER_OF[part_of(module)]
    ]
    assert not wrong


def test_modules_form_no_cycle():
    graph = {module: imported & MODULES.keys() for module, imported in IMPORTS.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


def test_only_commands_import_gdb():
    importers = (
        m for m, imported in IMPORTS.items() if "gdb" in {i.split(".")[0] for i in imported}
    )
    assert set(map(part_of, importers)) == {"commands"}


def test_what_gdb_loads_needs_only_the_standard_library():
    assert not any(OWN_PROCESS in imported for imported in IMPORTS.values())
    foreign = [
        f"{module} imports {other}"
        for module in MODULES
        if LAYER_OF[part_of(module)] < len(LOADED_BY_GDB) and module != OWN_PROCESS
        for other in imports_of(module, at_run_time=True)
        if other.partition(".")[0] not in ("mpidbg", "gdb") and not is_standard(other)
    ]
    assert not foreign
    assert not is_standard("pytest")


def test_those_modules_load_without_site_packages():
    outside_gdb = set().union(*LOADED_BY_GDB) - {"commands", "scripts"}
    modules = [m for m in MODULES if part_of(m) in outside_gdb and m != OWN_PROCESS]
    script = f"import sys; sys.path.insert(0, {str(SOURCE)!r}); import {', '.join(modules)}"
    done = subprocess.run([sys.executable, "-I", "-S", "-B", "-c", script], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("part", ["model", "phrases", "analysis"])
def test_records_and_analyses_cannot_start_a_process(part):
    imported = set().union(*(IMPORTS[module] for module in MODULES if part_of(module) == part))
    assert imported.isdisjoint({"subprocess", "ctypes", "socket", "multiprocessing"})
