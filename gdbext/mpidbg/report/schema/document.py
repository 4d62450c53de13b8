"""The report as a whole, with its findings and worlds."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...errors import DamagedError
from ...model import Coverage, Finding, Job, Location, Setting, Site, WaitGroup
from ...model.values import Difference, Held
from ...model.variants import PLAIN
from ...version import FORMAT, VERSION
from .json_types import (
    BOOLEAN,
    INTEGER,
    TEXT,
    Choice,
    Context,
    Converted,
    Entries,
    Json,
    Key,
    List,
    Nullable,
    Object,
    Table,
    inline,
)
from .places import SITES, STACK, WHERE
from .ranks import RANK

_MOST_WORLDS = 1 << 20

_LOCATION = Object(
    "Location",
    Location,
    "A place that has a part in a finding. The frame's keys are those of the innermost frame of "
    "your own code.",
    Key("role", "role", TEXT, "What happened there, such as `posted` or `freed`."),
    inline("site", WHERE),
    Key("detail", "detail", TEXT, "More about it, in words. It may be empty.", default=""),
    Key("stack", "site", STACK, "The whole stack."),
)


_HELD = Object(
    "Held",
    Held,
    "One value of a variable.",
    Key("value", "value", TEXT, "The value, as text."),
    Key("ranks", "ranks", List(INTEGER), "The ranks that have it, of those that were read."),
)

_DIFFERENCE = Object(
    "Difference",
    Difference,
    "A variable that differs between the ranks of a finding.",
    Key("expression", "expression", TEXT, "The variable, as the program would write it."),
    Key("function", "function", TEXT, "The function that it is local to. It may be empty."),
    Key("values", "values", List(_HELD), "Its values."),
    Key("used_at", "used_at", TEXT, "The file and line that read it. It may be empty."),
)


def _fingerprint(finding: Finding) -> str:
    """It follows from the other keys, so the findings of older reports have one too."""
    return finding.fingerprint


_FINDING = Object(
    "Finding",
    Finding,
    "Something that mpidbg has to say about a job.",
    Key("kind", "kind", TEXT, "Its kind, such as `deadlock`."),
    Key("severity", "severity", Choice("error", "warning", "note"), "How serious it is."),
    Key("ranks", "ranks", List(INTEGER), "The ranks that it is about."),
    Key("count", "count", INTEGER, "How often it happened, over all those ranks.", default=1),
    Key("message", "message", TEXT, "What is wrong. Its wording may change in any release."),
    Key("advice", "advice", TEXT, "What to do about it. It may be empty.", default=""),
    Key(
        "variant",
        "variant",
        Nullable(TEXT, null=PLAIN),
        "Which form of its kind it is, if the kind has several. Older reports lack this key.",
        always=False,
    ),
    Key(
        "fingerprint",
        None,
        TEXT,
        "A name for the same mistake in any run. Older reports lack this key.",
        get=_fingerprint,
        always=False,
    ),
    Key(
        "caused_by",
        "caused_by",
        Nullable(TEXT),
        "The fingerprint of a finding that explains this one. Older reports lack this key.",
        always=False,
    ),
    Key(
        "suppressed_by",
        "suppressed_by",
        Nullable(TEXT),
        "The file and line of the entry that set it aside. Older reports lack this key.",
        always=False,
    ),
    Key("locations", "locations", List(_LOCATION), "The places in the program."),
    Key(
        "variables",
        "variables",
        List(_DIFFERENCE),
        "The variables that separate the ranks that went different ways, the likeliest first."
        " Older reports lack this key.",
        default=[],
        always=False,
    ),
)

_COVERAGE = Object(
    "CoverageEntry",
    Coverage,
    "How much one check saw of some ranks.",
    Key("check", "check", TEXT, "The name of the check."),
    Key(
        "state",
        "state",
        Choice("ran", "partial", "blind", "off"),
        "How much it saw.",
        default="ran",
    ),
    Key("ranks", "ranks", List(INTEGER), "The ranks. It is empty where they are not known."),
    Key("reason", "reason", TEXT, "What hid something from it, or else empty.", default=""),
)

_SETTING = Object(
    "Setting",
    Setting,
    "What may differ between two runs or two machines, as one rank of the world had it.",
    Key("host", "host", TEXT, "The name of the node.", default=""),
    Key("command", "command", List(TEXT), "The rank's command line, with secrets masked."),
    Key("kernel", "kernel", TEXT, "The kernel's release and architecture.", default=""),
    Key("cpu", "cpu", TEXT, "The processor's model.", default=""),
    Key(
        "cpu_features",
        "cpu_features",
        TEXT,
        "Its features, as `/proc/cpuinfo` lists them.",
        default="",
    ),
    Key("randomised", "randomised", Nullable(BOOLEAN), "Whether addresses were randomised."),
    Key("mpi", "mpi", TEXT, "The MPI library's whole version text.", default=""),
    Key("limits", "limits", Table(TEXT), "The limits on resources, by name."),
    Key("libraries", "libraries", Table(TEXT), "The build id of each loaded file, by its path."),
    Key(
        "environment",
        "environment",
        Table(Nullable(TEXT)),
        "The environment's variables by name. A value that is withheld is null.",
    ),
)

_WAIT_GROUP = Object(
    "WaitGroup",
    WaitGroup,
    "Ranks that wait alike: a node in the picture of who waits for whom.",
    Key("ranks", "ranks", List(INTEGER), "The ranks."),
    Key("doing", "doing", TEXT, "What they are doing, in words."),
    Key("where", "site", WHERE, "Where they are in your own code."),
    Key("is_root", "is_root", BOOLEAN, "Whether they are at the root of a deadlock."),
    Key(
        "waits_for",
        "waits_for",
        List(INTEGER),
        "The positions in `waiting` of the groups that they wait for.",
    ),
)


def _waiting(job: Job) -> list[WaitGroup]:
    return job.picture()


def _world(waiting: list[WaitGroup], **fields: Any) -> Job:
    if any(not 0 <= target < len(waiting) for group in waiting for target in group.waits_for):
        raise DamagedError("a group of ranks waits for one that is not there")
    return Job([], picture=lambda: waiting, **fields)


_WORLD = Object(
    "World",
    _world,
    "One `MPI_COMM_WORLD`.",
    Key(
        "deadlocked",
        "deadlocked",
        BOOLEAN,
        "Whether it is proven that none of its ranks can ever move again.",
        default=False,
    ),
    Key("setting", "setting", Nullable(_SETTING), "What it ran on and with."),
    Key("waiting", "waiting", List(_WAIT_GROUP), "Who waits for whom.", get=_waiting),
)


class InWorld(NamedTuple):
    """A finding, coverage entry or rank. The report has one list of each for all its worlds."""

    record: Any
    world: int


def in_worlds(lists: Iterable[Iterable[object]]) -> Iterator[InWorld]:
    """Takes a list of records for each world."""
    return (InWorld(record, world) for world, records in enumerate(lists) for record in records)


def _world_number(number: int, _: Context) -> int:
    if not 0 <= number < _MOST_WORLDS:
        raise DamagedError(f"there is no world {number}")
    return number


def _entries_of(record: Object, lazy: bool = False) -> Entries:
    number = Converted(INTEGER, read=_world_number, constraints={"minimum": 0})
    world = Key("world", "world", number, "The position of its world in `worlds`.", default=0)
    entry = Object(record.name, InWorld, record.description, inline("record", record), world)
    return Entries(entry, lazy)


class Report(NamedTuple):
    findings: Iterable[InWorld]
    suppressed: Iterable[InWorld]
    deadlocked: bool
    notes: Sequence[str]
    coverage: Iterable[InWorld]
    worlds: Sequence[Job]
    ranks: Iterable[InWorld]
    sites: Collection[Site]
    format: int = FORMAT


def _known_format(number: int, _: Context) -> int:
    if number != FORMAT:
        raise DamagedError(f"it has format {number}, which needs a newer mpidbg")
    return number


_FORMAT = Converted(INTEGER, read=_known_format, constraints={"const": FORMAT})

# All that every format has in common. It is checked before the rest is looked at.
ANY_FORMAT = Object(
    "AnyFormat", dict, "", Key("format", "format", _FORMAT, "The number of this format.")
)

REPORT = Object(
    "Report",
    Report,
    "What mpidbg knows about one run of a command.",
    *ANY_FORMAT.keys,
    Key("version", None, TEXT, "The version of the mpidbg that wrote it.", get=lambda _: VERSION),
    Key("findings", "findings", _entries_of(_FINDING), "What was found, causes first."),
    Key(
        "suppressed",
        "suppressed",
        _entries_of(_FINDING),
        "The findings that suppressions set aside. Older reports lack this key.",
        default=[],
        always=False,
    ),
    Key(
        "deadlocked",
        "deadlocked",
        BOOLEAN,
        "Whether any world is proven to be deadlocked.",
        default=False,
    ),
    Key("notes", "notes", List(TEXT), "What could not be recorded or shown, as sentences."),
    Key(
        "coverage",
        "coverage",
        _entries_of(_COVERAGE),
        "Which checks saw all of each world. Older reports lack this key.",
        default=[],
        always=False,
    ),
    Key("worlds", "worlds", List(_WORLD), "One for each MPI job that the command ran."),
    Key("ranks", "ranks", _entries_of(RANK, lazy=True), "The ranks of all worlds."),
    Key("sites", "sites", SITES, "The stacks that `site` and `start_site` refer to by position."),
)


def json_schema() -> Json:
    """It allows keys that it does not know, since a later release may add some."""
    definitions: Json = {}
    REPORT.schema(definitions)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"The JSON report of mpidbg, format {FORMAT}",
        **definitions.pop(REPORT.name),
        "$defs": definitions,
    }
