"""Times the verdict on hung jobs of up to 1,000,000 simulated ranks."""

import gc
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from mpidbg.garbage import collect_seldom, without_collection
from mpidbg.render.findings import verdict_lines
from mpidbg.render.terminal import as_text
from mpidbg.snapshot.reading import finish_job
from tests.bench.figures import heading, row
from tests.support.large_jobs import SHAPES, hung_job

SIZES = [*map(int, os.environ.get("BENCH_SIMULATED_RANKS", "10000 100000 1000000").split())]


def _measure(size, shape):
    collect_seldom()  # as the command line does
    with without_collection():
        job = hung_job(size, shape)
    gc.collect()
    began = time.process_time()
    verdict = as_text(verdict_lines(finish_job(job)))
    seconds = time.process_time() - began
    assert job.deadlocked and verdict.startswith("error: "), verdict
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def analysis(_):
    heading(
        "Analysing simulated ranks and wording the verdict, in CPU seconds",
        "Shape",
        *(f"{size:,}" for size in SIZES),
        "Peak GB",
    )
    for shape in SHAPES:
        results = []
        for size in SIZES:
            with ProcessPoolExecutor(1) as fresh:  # so that each has its own peak
                results.append(fresh.submit(_measure, size, shape).result())
        row(shape, *(f"{seconds:.1f}" for seconds, _ in results), f"{results[-1][1]:.1f}")
