"""The classes of observations, against the structs of the shim's contract."""

from dataclasses import fields

import mpidbg.analysis  # noqa: F401 - an analysis may declare a class itself
from mpidbg.model import Arguments, Request, Site
from mpidbg.model.contract import details_of, layout, names_of
from mpidbg.model.observations import (
    Freed,
    Observation,
    RawObservation,
    Reallocated,
    kind_name,
    select,
)

COMMON = {field.name for field in fields(Observation)}
POSTED = Request(1, "MPI_Isend", Arguments())


def subclasses(base):
    for kind in base.__subclasses__():
        yield kind
        yield from subclasses(kind)


def test_each_kind_has_a_class_with_the_fields_of_its_struct():
    classes = {kind_name(kind.__name__): kind for kind in subclasses(Observation)}
    empty = bytes(layout("observation").size)
    for name in set(names_of("observation_kind").values()) - {"nothing"}:
        own = {field.name for field in fields(classes[name])} - COMMON - {"variables", "is_passed"}
        assert own == details_of(name, empty).keys(), name


def test_a_kind_is_selected_exactly_whether_or_not_it_is_still_raw():
    details = {"offset": 8, "block_bytes": 64}
    freed = Freed(Site(), POSTED, times=3, **details)
    raw = RawObservation(freed.site, POSTED, times=3, kind="freed", details=details)
    moved = Reallocated(freed.site, POSTED)
    assert select([raw, moved, freed], Freed) == [freed, freed]
    assert select([raw, moved], Reallocated, Freed) == [freed, moved]
