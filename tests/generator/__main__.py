"""Runs generated programs under mpidbg, and counts those whose report is right."""

import argparse
import os
import resource
import shlex
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.machine import ROOT

from .campaign import Campaign, Case
from .composition import ALL_BUGS


def _options():
    parser = argparse.ArgumentParser("python -m tests.generator", description=__doc__)
    add = parser.add_argument
    add("--seeds", type=_seeds, default="0-1999", help="such as 0-99,250; default: 0-1999")
    add("--only", choices=["correct", "buggy"], help="default: one of each for each seed")
    add("--both-ways", action="store_true", help="also run without plans, and compare the reports")
    add("--steered", action="store_true", help="shuffle correct programs, and replay that run")
    add("--mpi", action="append", help="openmpi, mpich or a prefix; several take seeds in turn")
    add("--workers", type=int, default=2 * len(os.sched_getaffinity(0)), help="jobs at once")
    add("--checkout", type=Path, default=ROOT, help="whose mpidbg to run")
    add("--timeout", type=int, default=120, help="seconds for each job")
    add("--keep", type=Path, help="the folder for programs that fail; default: a temporary one")
    add("--verbose", action="store_true", help="a line for each program, and the features' counts")
    return parser, parser.parse_args()


def _seeds(text):
    bounds = (part.split("-") for part in text.split(","))
    return [seed for ends in bounds for seed in range(int(ends[0]), int(ends[-1]) + 1)]


def _show(result, parser, options):
    case, generated = result.case, result.generated
    title = f"seed {case.seed} on {case.mpi}, {generated.bug or 'correct'}"
    if result.complaints:
        again = ["--seeds", str(case.seed), "--only", case.sort, "--mpi", case.mpi]
        again += [flag for flag in ("--both-ways", "--steered") if flag in sys.argv]
        if options.checkout != ROOT:
            again += ["--checkout", str(options.checkout)]
        lines = *result.complaints, f"kept in {result.folder}", f"{parser.prog} {shlex.join(again)}"
        print(f"FAILED {title}", *lines, sep="\n  ", flush=True)
    elif options.verbose:
        print(f"ok {title}, {result.seconds:.1f} s", flush=True)


def _summarise(results, mpis):
    print(f"\n{'right, of all':20}", *(f"{Path(mpi).name:>11}" for mpi in mpis))
    rows = {"correct": [None], **{bug: [bug] for bug in ALL_BUGS}, "all with a bug": list(ALL_BUGS)}
    for title, bugs in rows.items():
        row = [result for result in results if result.generated.bug in bugs]
        cells = ([not r.complaints for r in row if r.case.mpi == mpi] for mpi in mpis)
        if row:
            print(f"{title:20}", *(f"{sum(cell)}/{len(cell)}".rjust(11) for cell in cells))
    sorts = Counter((r.case.sort, r.complaints[0].split(":")[0]) for r in results if r.complaints)
    for (sort, complaint), count in sorted(sorts.items()):
        print(f"{count} {sort}: {complaint}")


def main():
    parser, options = _options()
    options.only = "correct" if options.steered else options.only
    mpis = options.mpi or ["openmpi", "mpich"]
    sorts = [options.only == "buggy"] if options.only else [False, True]
    cases = [Case(seed, sort, mpis[seed % len(mpis)]) for seed in options.seeds for sort in sorts]
    folder = options.keep or Path(tempfile.mkdtemp(prefix="generated-"))
    folder.mkdir(parents=True, exist_ok=True)
    campaign = Campaign(folder, mpis, options.checkout, options.timeout)
    start, results = time.monotonic(), []

    def run(case):
        results.append(result := campaign.run(case, options.both_ways, options.steered))
        _show(result, parser, options)

    with ThreadPoolExecutor(options.workers) as pool:
        list(pool.map(run, cases))
    _summarise(results, mpis)
    if options.both_ways:
        in_full = sum(result.compared_in_full for result in results)
        print(f"{in_full} of {len(results)} comparisons included the ranks' histories and requests")
    if options.verbose:
        features = Counter(name for result in results for name in result.generated.features)
        print(", ".join(f"{name} {count}" for name, count in sorted(features.items())))
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"{len(results)} programs in {time.monotonic() - start:.0f} s, with {cpu:.0f} s of CPU")
    failed = any(result.complaints for result in results)
    if not failed and not options.keep:
        shutil.rmtree(folder)
    return int(failed)


sys.exit(main())
