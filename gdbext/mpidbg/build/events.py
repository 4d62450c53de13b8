"""Binds the shim's events to their subscribers, as direct calls. See cshim/base/events.h."""

from __future__ import annotations

import re
from graphlib import TopologicalSorter
from pathlib import Path

_EVENT = re.compile(r"^void (on_\w+)\(([^)]*)\);", re.MULTILINE)
_SUBSCRIBER = re.compile(r"^SUBSCRIBER\((\w+), (\w+)\)", re.MULTILINE)
_RUNS_AFTER = re.compile(r"^RUNS_AFTER\((\w+)\)", re.MULTILINE)


def _subscriptions(sources: Path) -> list[tuple[str, str]]:
    """Each module and event, in the order in which they are to be called."""
    events: dict[str, list[str]] = {}
    earlier: dict[str, list[str]] = {}
    for path in sorted(sources.glob("*/*.c")):
        text = path.read_text()
        for module, event in _SUBSCRIBER.findall(text):
            events.setdefault(module, []).append(event)
            earlier[module] = _RUNS_AFTER.findall(text)
    order = TopologicalSorter(earlier).static_order()
    return [(module, event) for module in order for event in events[module]]


def _definition(event: str, parameters: str, modules: list[str]) -> str:
    names = ", ".join(name for name in re.findall(r"(\w+)(?:,|$)", parameters) if name != "void")
    declarations = "".join(f"__typeof__({event}) {module}_{event};\n" for module in modules)
    calls = "".join(f"  {module}_{event}({names});\n" for module in modules)
    calls = calls or "".join(f"  (void){name};\n" for name in names.split(", ") if name)
    return f"{declarations}void {event}({parameters}) {{\n{calls}}}\n"


def generate(sources: Path) -> str:
    """The C source that defines every event."""
    subscriptions = _subscriptions(sources)
    parts = []
    for header in sorted(sources.glob("*/events.h")):
        parts.append(f'#include "{header.relative_to(sources)}"\n')
        for event, parameters in _EVENT.findall(header.read_text()):
            modules = [module for module, wanted in subscriptions if wanted == event]
            parts.append(_definition(event, parameters, modules))
    return "\n".join(parts)
