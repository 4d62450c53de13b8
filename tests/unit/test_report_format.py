"""The report's format stays as it is, whatever happens to the records behind it."""

import json
import random
import sys
from pathlib import Path
from typing import get_args

import pytest
from jsonschema import ValidationError

from mpidbg.errors import DamagedError
from mpidbg.model import Call, Comm, Coverage, Finding, Frame, Operand, Rank, Request
from mpidbg.model.contract import names_of
from mpidbg.model.internals import Damage, Message, PendingRequest
from mpidbg.render.html_report import page_chunks
from mpidbg.render.overview import overview_lines
from mpidbg.report.load import load_report
from mpidbg.report.schema.document import json_schema
from mpidbg.report.write import report_chunks
from tests.support.machine import TESTS
from tests.support.reports import SCHEMA_FILE, assert_valid, validator

# It has every key of the format, each with a value that is not its default.
EVERY_KEY = (TESTS / "reports/every_key.json").read_text()
DEFINITIONS = {"Report": json_schema(), **json_schema()["$defs"]}

# Saved reports hold these words. More may come, but none may go.
WORDS = {
    "Call.state": "running,returned,empty,failed,abandoned",
    "Call.direction": "send,recv",
    "Call.peer": "any,null,root,unknown",
    "Call.tag": "any",
    "Communicator.kind": "intra,inter,window,file",
    "CoverageEntry.state": "ran,partial,blind,off",
    "Damage.kind": "segment,link,cycle,class",
    "Finding.severity": "error,warning,note",
    "Frame.owner": "user,library,mpi,python,runtime",
    "Message.held": "out of order,no such communicator",
    "Message.place": "unexpected,fifo,fastbox,backlog",
    "OpenMpiRequest.kind": "send,recv,probe,collective",
    "OpenMpiRequest.state": "inactive,active,matched,done",
    "Rank.phase": "starting,running,finalized,unrecorded",
    "Request.state": "active,inactive,done,matched",
}
# The keys of `dropped` and `lapses`, and the values of `level`, are names from the shim's enums.
SHIM_NAMES = {
    "gap": """threads requests buffers comms datatypes layouts sites findings tallies standins
        signatures storage python allocator delete newer_mpi untraced callers modules locals
        deep_locals unreadable heap overruns axes groups handlers mpi_threads timers""",
    "lapse": "means neighbours threads cost memory",
    "level": "record check watch",
}


def loaded(report):
    Path("report.json").write_text(json.dumps(report))
    return load_report("report.json")


def rewritten(report):
    return {**json.loads("".join(report_chunks(loaded(report)))), "version": report.get("version")}


def objects_in(value, schema=DEFINITIONS["Report"], name="Report"):
    """Each object of a report, with the name of its definition."""
    for choice in schema.get("anyOf", [schema]):
        if "$ref" in choice and isinstance(value, dict):
            inner = choice["$ref"].rpartition("/")[2]
            yield from objects_in(value, DEFINITIONS[inner], inner)
        elif "properties" in choice:
            yield name, value
            for key, inner in value.items():
                yield from objects_in(inner, choice["properties"][key])
        elif "items" in choice:
            for item in value:
                yield from objects_in(item, choice["items"])


def words_of(path):
    name, key = path.split(".")
    schema = DEFINITIONS[name]["properties"][key]
    return {word for choice in schema.get("anyOf", [schema]) for word in choice.get("enum", ())}


def literals(annotation):
    if isinstance(annotation, str):
        return {annotation}
    return {word for part in get_args(annotation) for word in literals(part)}


def test_the_published_schema_is_current_and_sound():
    assert json.loads(SCHEMA_FILE.read_text()) == json_schema(), "run scripts/make_docs.py"
    validator().check_schema(json_schema())


def test_every_key_is_written_as_it_was_read():
    report = json.loads(EVERY_KEY)
    assert rewritten(report) == report
    assert_valid(report)


def test_the_fixture_has_every_key_and_none_is_lost_in_reading():
    """Without a key, a report is refused or says something else, unless others repeat it."""
    whole, repetitions = json.loads(EVERY_KEY), set()
    for name, definition in DEFINITIONS.items():
        for key in definition["properties"]:
            report = json.loads(EVERY_KEY)
            holders = [one for kind, one in objects_in(report) if kind == name and key in one]
            # Calls and requests share their arguments, so the fixture has these only in calls.
            assert holders or f"{name}.{key}" in ("Request.recv", "Request.root", "Request.op")
            for holder in holders:
                del holder[key]
            try:
                if holders and rewritten(report) == whole:
                    repetitions.add(f"{name}.{key}")
            except DamagedError:
                pass
    assert repetitions == {
        *("Report.deadlocked", "Rank.call", "Rank.stack", "Finding.fingerprint"),
        *(f"{name}.where" for name in ("Call", "Request", "Communicator", "Crash")),
        *("Allocation.where", "Refusal.where"),
        *(f"Location.{key}" for key in DEFINITIONS["Frame"]["properties"]),
    }


def test_a_later_release_may_add_keys():
    report = json.loads(EVERY_KEY)
    for _, one in list(objects_in(report)):
        one["later"] = [{"more": 1}]
    assert_valid(report)
    assert rewritten(report) == json.loads(EVERY_KEY)


@pytest.mark.parametrize(
    "change",
    [
        lambda report: report.update(format=2),
        lambda report: report["findings"][0].pop("kind"),
        lambda report: report["findings"][0].update(severity="fatal"),
        lambda report: report["ranks"][0]["requests"][0].update(peer="left"),
        lambda report: report["ranks"][0]["open_mpi"]["fifo"].update(head="0x10"),
        lambda report: report["sites"][0][0].update(line=1.5),
    ],
)
def test_the_schema_refuses_what_the_format_does_not_allow(change):
    report = json.loads(EVERY_KEY)
    change(report)
    with pytest.raises(ValidationError):
        assert_valid(report)


def test_no_word_of_the_format_is_renamed():
    for path, words in WORDS.items():
        assert words_of(path) >= set(words.split(",")), path
    for enum, names in SHIM_NAMES.items():
        assert set(names_of(enum).values()) >= set(names.split()), enum


@pytest.mark.parametrize(
    ("record", "field", "path"),
    [
        (Call, "state", "Call.state"),
        (Comm, "kind", "Communicator.kind"),
        (Coverage, "state", "CoverageEntry.state"),
        (Damage, "kind", "Damage.kind"),
        (Finding, "severity", "Finding.severity"),
        (Frame, "owner", "Frame.owner"),
        (Message, "held", "Message.held"),
        (Message, "place", "Message.place"),
        (Operand, "peer", "Call.peer"),
        (PendingRequest, "kind", "OpenMpiRequest.kind"),
        (PendingRequest, "state", "OpenMpiRequest.state"),
        (Rank, "phase", "Rank.phase"),
        (Request, "state", "Request.state"),
    ],
)
def test_the_format_has_each_word_that_a_record_may_hold(record, field, path):
    annotation = record.__annotations__[field]
    text = getattr(annotation, "__forward_arg__", annotation).removesuffix(" | None")
    assert literals(eval(text, vars(sys.modules[record.__module__]))) == words_of(path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rank: rank.pop("rank"), "'rank' is missing"),
        (lambda rank: rank.update(pid="12"), "'pid' has the value '12'"),
        (lambda rank: rank.update(pid=1 << 64), "'pid' has the value '18446744073709551616'"),
        (lambda rank: rank.update(alive=1), "'alive' has the value '1'"),
        (lambda rank: rank.update(phase="lost"), "'phase' has the value 'lost'"),
        (lambda rank: rank.update(world=1 << 20), "there is no world 1048576"),
        (lambda rank: rank.update(threads=[7]), "'threads' has the value '7'"),
        (lambda rank: rank["crash"].update(time=1e400), "'time' has the value 'inf'"),
        (lambda rank: rank["requests"][0].update(site=99), "there is no site 99"),
        (lambda rank: rank["comms"][0].update(identity="x"), "not a hexadecimal number"),
        (lambda rank: rank["comms"][0].update(members=[[0, 0, 1]]), "not runs of ranks"),
        (lambda rank: rank["comms"][0].update(members=[[0, 1, 1 << 40]]), "too many ranks"),
    ],
)
def test_a_damaged_rank_is_named_and_costs_nothing_else(change, words):
    report = json.loads(EVERY_KEY)
    change(report["ranks"][0])
    first, last = loaded(report)
    assert (first.ranks, len(first.findings), len(last.ranks)) == ([], 1, 1)
    assert last.notes[-1].startswith("entry 0 of the report's ranks is damaged: ")
    assert last.notes[-1].endswith(words)


def test_a_wrong_value_anywhere_is_refused_or_leaves_a_valid_report():
    generator, shown = random.Random(15), 0
    wrong = None, -7, 1e400, "", "x\x1b\ud800", [], [1], [[]], {}, {"a": {}}, 10**30, True
    for _ in range(120):
        report = json.loads(EVERY_KEY)
        _, holder = generator.choice(list(objects_in(report)))
        holder[generator.choice(list(holder))] = generator.choice(wrong)
        try:
            jobs = loaded(report)
        except DamagedError as error:
            assert "\n" not in str(error)
            continue
        assert [*overview_lines(jobs[0])] and [*page_chunks(jobs)]
        assert_valid(json.loads("".join(report_chunks(jobs))))
        shown += 1
    assert 60 < shown < 120
