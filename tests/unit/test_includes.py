"""The shim's structure, read from its sources. A module is name.c with name.h."""

import re
from graphlib import CycleError, TopologicalSorter

import pytest

from mpidbg.build import events
from tests.support.machine import ROOT

SHIM = ROOT / "cshim"
# Each may include only from itself and from those before it.
FOLDERS = [
    *("contract", "base", "stack", "signals", "heap", "mpi", "types", "comms", "record"),
    *("order", "ompi", "check", "numbers", "crash", "watch", "trace", "entry"),
]
# What the build writes, and the lowest folder that may include each.
GENERATED = {
    "mpi_features.h": "mpi",
    "mpi_headers.h": "mpi",
    "calls.h": "mpi",
    "parameter_table.h": "mpi",
    "light_entries.h": "entry",
    "launcher_names.h": "crash",
    "wrappers.h": "entry",
}
# For readers to find. They stand in front of nothing.
OWN_EXPORTS = {"mpidbg_state", "mpidbg_event", "mpidbg_python_trace", "mpidbg_python_line"}

SOURCES = {
    str(path.relative_to(SHIM)): re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
    for path in sorted(SHIM.rglob("*.[ch]"))
}
_FUNCTION = r"^(?!static|typedef|return)\w[^(){};=#]*?\b(\w+)\((?:[^(){};]|\([^(){};]*\))*\)"


def module_of(file):
    return file.rpartition(".")[0]


def height(file):
    return FOLDERS.index(GENERATED.get(file) or file.partition("/")[0])


def includes(file):
    return re.findall(r'^#\s*include "(.*)"', SOURCES[file], re.MULTILINE)


def outermost(file):
    """Its text without preprocessor lines and attributes."""
    text = re.sub(r"^#(.*\\\n)*.*", "", SOURCES[file], flags=re.MULTILINE)
    return re.sub(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\)\s*", "", text)


def declared_functions(file):
    return re.findall(_FUNCTION + r"\s*;", outermost(file), re.MULTILINE)


def defined_functions(file):
    in_assembly = re.findall(r"\.type (\w+), %function", SOURCES[file])
    return re.findall(_FUNCTION + r"\s*\{", outermost(file), re.MULTILINE) + in_assembly


def declared_variables(file):
    return re.findall(r"^extern [^;(]*?(\w+)(?:\[[^;]*\])?\s*;", outermost(file), re.MULTILINE)


def is_of_libc(name):
    return name.startswith("_") or name == "environ"


def test_the_folders_are_those_of_the_design():
    assert {file.rpartition("/")[0] for file in SOURCES} == set(FOLDERS)


def test_an_include_names_its_folder():
    included = {name for file in SOURCES for name in includes(file)}
    assert included - SOURCES.keys() - GENERATED.keys() == set()
    assert [name for name in included if not name.endswith(".h")] == []


def test_includes_point_one_way():
    upward = [(f, name) for f in SOURCES for name in includes(f) if height(name) > height(f)]
    assert upward == []


def test_modules_form_no_cycle():
    graph = TopologicalSorter()
    for file in SOURCES:
        graph.add(
            module_of(file), *{module_of(name) for name in includes(file)} - {module_of(file)}
        )
    try:
        graph.prepare()
    except CycleError as error:
        pytest.fail(f"each of these is included by the next: {error.args[1]}")


def test_only_entry_points_are_exported():
    exported = {
        (file, name)
        for file in SOURCES
        if not file.startswith("entry/")
        for name in re.findall(r"\bEXPORT\b[^(;]*?(\w+)[(;]", outermost(file))
    }
    assert {name for _, name in exported} == OWN_EXPORTS, exported
    assert [file for file, text in SOURCES.items() if 'visibility("default")' in text] == [
        "base/shim.h"
    ]


def test_a_module_declares_only_what_it_defines():
    """Otherwise a declaration could stand in for a forbidden include."""
    foreign = []
    for file in SOURCES:
        if file.endswith("/events.h"):
            continue
        source = module_of(file) + ".c"
        functions = defined_functions(source) if source in SOURCES else []
        foreign += [
            (file, name)
            for name in declared_functions(file)
            if not (name in functions or is_of_libc(name))
        ]
        variables = re.sub(r"(?m)^(extern|static| ).*", "", SOURCES.get(source, ""))
        foreign += [
            (file, name)
            for name in declared_variables(file)
            if not (re.search(rf"\b{name}\b *[,;=\[]", variables) or is_of_libc(name))
        ]
    assert foreign == []


def test_the_patterns_see_declarations():
    assert {"call_enter", "call_leave"} <= set(declared_functions("mpi/call.h"))
    assert "call_outcome" not in declared_functions("mpi/call.h")
    assert declared_variables("comms/comm.h") == ["comm_pool", "comm_by_handle"]


def test_each_event_is_bound_to_subscribers_above_it():
    homes = {
        event: file
        for file in SOURCES
        if file.endswith("/events.h")
        for event in declared_functions(file)
    }
    for file, text in SOURCES.items():
        for module, event in re.findall(r"^SUBSCRIBER\((\w+), (\w+)\)", text, re.MULTILINE):
            assert file.endswith(f"/{module}.c")
            assert height(file) >= height(homes[event])


def test_subscribers_are_called_in_the_order_that_they_ask_for(tmp_path):
    folder = tmp_path / "check"
    folder.mkdir()
    (folder / "events.h").write_text("void on_tick(const int *clock,\n  long step);\n")
    (folder / "a.c").write_text("RUNS_AFTER(b);\nSUBSCRIBER(a, on_tick)(...) {}\n")
    (folder / "b.c").write_text("SUBSCRIBER(b, on_tick)(...) {}\n")
    assert "{\n  b_on_tick(clock, step);\n  a_on_tick(clock, step);\n}" in events.generate(tmp_path)
