"""The registry of kinds, fingerprints, and the steps from a job's records to its findings."""

import pickle
import sys
from dataclasses import replace

import pytest

from mpidbg.analysis import analyse
from mpidbg.analysis.causes import Batch, Cause, Outcome, anywhere, fold, relate, suppress
from mpidbg.analysis.identity import merge_duplicates
from mpidbg.model import (
    Arguments,
    Crash,
    Finding,
    Frame,
    Job,
    Location,
    Overrun,
    Rank,
    Request,
    Site,
    kinds,
    roles,
    variants,
)
from mpidbg.model.observations import FatalError, Freed, NullBuffer
from mpidbg.render.findings import findings_lines
from tests.support.large_jobs import SHAPES, hung_job


def line(number, text="work();", file="/src/a.c", function="main"):
    return Site([Frame(function, file, number, "app", 16 * number, text=text)])


def found(kind, *sites, ranks=(0,), role=roles.CALLED, **more):
    return Finding.of(kind, "wrong", ranks, [Location(role, site) for site in sites], **more)


def crashed(site, message="", **more):
    crash = Crash("SIGABRT", site=site, tid=1, message=message)
    return Rank(0, 1, world_size=1, alive=False, crash=crash, **more)


def freed(number):
    return Freed(line(number), Request(1, "MPI_Isend", Arguments(), line(number - 1)))


def test_a_finding_must_be_of_a_declared_kind_and_variant():
    assert found(kinds.STALL).severity == "note"
    with pytest.raises(KeyError):
        found("dead-lock")
    with pytest.raises(ValueError, match="no variant"):
        found(kinds.DEADLOCK, variant=variants.NULL_BUFFER)
    with pytest.raises(ValueError, match="twice"):
        kinds.declare("deadlock", "deadlocks", "Again.")


def test_no_variant_is_named_like_a_kind():
    """A rule for causes takes either as a label."""
    names = {variant for declared in kinds.REGISTRY.values() for variant in declared.variants}
    assert names and names.isdisjoint(kinds.REGISTRY)


@pytest.mark.parametrize(
    ("shape", "kind", "ranks", "words"),
    [
        ("ring", "deadlock", range(2000), "from rank 1999, which sent it tag 0"),
        ("collective", "deadlock", range(2), "ranks 2-1999, in MPI_Allreduce"),
        ("wildcards", "deadlock", range(2000), "from any rank, and rank 1999 sent it tag 0"),
        ("halo", "deadlock", range(2000), "tag 0 from rank 1, which sent it tag 1"),
        ("mismatch", "collective-mismatch", range(2000), "ranks 0,1000: MPI_Bcast"),
        ("funnel", "deadlock", range(2000), "in MPI_Allreduce for ranks 1-1999"),
    ],
)
def test_each_simulated_shape_has_one_finding(shape, kind, ranks, words):
    (finding,) = analyse(hung_job(2000, shape)).findings
    assert (finding.kind, finding.ranks) == (kind, list(ranks))
    assert words in "\n".join(findings_lines([finding]))


def test_a_script_can_add_its_own_attributes_to_a_rank():
    rank = Rank(3)
    rank.colour = "red"
    copied = pickle.loads(pickle.dumps(rank))
    assert (copied, copied.colour) == (rank, "red")


def test_scripts_get_plain_text():
    (finding,) = analyse(hung_job(2, "ring")).findings
    words = [finding.kind, finding.severity, finding.locations[0].role]
    assert repr(words) == "['deadlock', 'error', 'waits']"


def test_fingerprints_stay_as_users_have_saved_them():
    assert found(kinds.DEADLOCK, line(1)).fingerprint == "0d0b9d59bde304be"


def test_a_fingerprint_ignores_what_differs_between_runs():
    one = found(kinds.CRASH, line(1, "f(a, b);"), line(2))
    moved = line(8, file="/elsewhere/a.c"), line(7, "f( a,b );")
    other = found(kinds.CRASH, *moved, ranks=(3, 4), variant=variants.BAD_RETURN, severity="note")
    extras = [Location(role, line(9, "g();")) for role in (roles.MEANWHILE, roles.NOTICED)]
    other = replace(other, message="reworded", locations=other.locations + extras)
    assert one.fingerprint == other.fingerprint


def test_a_fingerprint_tells_mistakes_apart():
    sites = line(1), line(1, "other();"), line(1, file="/src/b.c"), line(1, function="step")
    findings = [found(kinds.DEADLOCK, line(1)), *(found(kinds.CRASH, site) for site in sites)]
    assert len({finding.fingerprint for finding in findings}) == 5


def test_duplicates_are_merged_over_ranks():
    same = [found(kinds.CRASH, line(1), ranks=[rank], count=2) for rank in (2, 0)]
    others = [
        found(kinds.CRASH, line(2)),
        found(kinds.CRASH, line(1), severity="note"),
        found(kinds.CRASH, line(1), subject="another"),
    ]
    merged, *rest = merge_duplicates([same[0], *others, same[1]])
    assert (merged.ranks, merged.count, rest) == ([0, 2], 4, others)


def shown(*batches):
    return fold(suppress(relate([Batch(findings, rules) for findings, *rules in batches])))


def test_only_an_earlier_error_on_its_line_suppresses_a_finding():
    error = found(kinds.TRUNCATION, line(1), line(2))
    warning = found(kinds.TRUNCATION, line(3), severity="warning")
    leaks = [found(kinds.REQUEST_LEAK, line(number)) for number in (2, 3, 4)]
    assert shown(([error, warning],), (leaks, Cause())) == [error, warning, *leaks[1:]]
    assert shown((leaks, Cause()), ([error],)) == [*leaks, error]


def test_a_suppressed_finding_explains_nothing():
    first, second = found(kinds.TRUNCATION, line(1)), found(kinds.DEADLOCK, line(1), line(2))
    third = found(kinds.REQUEST_LEAK, line(2))
    assert shown(([first],), ([second], Cause()), ([third], Cause())) == [first, third]


def test_a_linked_finding_follows_its_cause_and_names_it():
    effect, cause = found(kinds.BUFFER_OVERRUN, line(1)), found(kinds.DEADLOCK, line(2))
    rule = Cause(when=anywhere, outcome=Outcome.LINK)
    linked = replace(effect, caused_by=cause.fingerprint)
    assert shown(([effect], rule), ([cause],)) == [cause, linked]


def test_a_crash_is_folded_under_its_cause_which_keeps_its_fingerprint():
    (alone,) = analyse(Job([Rank(0, world_size=1, observations=[freed(2)])])).findings
    rank = crashed(line(9, "malloc(8);"), "corrupted top size", observations=[freed(2)])
    (both,) = analyse(Job([rank])).findings
    assert [where.role for where in both.locations] == ["freed", "posted", "crashed"]
    assert both.fingerprint == alone.fingerprint


def test_a_crash_of_the_heap_names_the_overrun_that_caused_it():
    overrun = Overrun(line(1), 8, 0, 0, b"x", "crash")
    rank = crashed(line(9), "corrupted top size", overruns=[overrun])
    cause, effect = analyse(Job([rank])).findings
    assert (cause.kind, effect.kind, effect.caused_by) == ("corruption", "crash", cause.fingerprint)


def test_a_null_buffer_explains_the_mpi_error_on_its_line_only():
    def kinds_with_error_at(number):
        call = Request(0, "MPI_Send", Arguments())
        seen = [NullBuffer(line(1), call), FatalError(line(number), call)]
        return [f.kind for f in analyse(Job([Rank(0, world_size=1, observations=seen)])).findings]

    assert kinds_with_error_at(1) == ["buffer-overrun"]
    assert kinds_with_error_at(2) == ["buffer-overrun", "mpi-error"]


def stalled_job():
    """Two ranks are deadlocked and the others wait for them, but a signal may yet free one."""
    job = hung_job(4, "collective")
    job.ranks[3].may_escape, job.stalled_for = True, 5
    return job


def test_a_stall_in_which_all_ranks_wait_names_only_ranks():
    *_, stall = analyse(stalled_job()).findings
    assert (stall.kind, stall.ranks) == ("stall", [0, 1, 2, 3])


@pytest.fixture(scope="module")
def audited():
    """Calls a function, and adds what it opened, started or imported. A hook cannot be removed."""
    recordings = []

    def hook(event, _):
        if recordings and event != "builtins.id":
            recordings[0].append(event)

    def call(function, *arguments):
        recordings.append([])
        try:
            return function(*arguments), recordings[0]
        finally:
            recordings.clear()

    sys.addaudithook(hook)
    assert "open" in call(lambda: open(__file__).close())[1]
    return call


def outcome_of(job):
    analysis = analyse(job)
    picture = [group._replace(site=group.site.place) for group in analysis.picture()]
    return [*findings_lines(analysis.findings), *analysis._replace(findings=None, picture=picture)]


@pytest.mark.parametrize(
    "job",
    [
        *(hung_job(4, shape) for shape in SHAPES),
        stalled_job(),
        Job([crashed(line(9), "corrupted top size", observations=[freed(2)], gaps={"heap": 1})]),
    ],
)
def test_the_analysis_is_a_pure_function(audited, job):
    before = pickle.dumps(job)
    first, events = audited(outcome_of, job)
    assert events == []
    assert first[0].startswith("error: ")
    assert outcome_of(job) == first
    assert pickle.dumps(job) == before
