"""Times the analysis of hung jobs of up to 100,000 simulated ranks."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

from mpidbg.analysis import analyse
from tests.bench.figures import heading, row
from tests.support.large_jobs import SHAPES, hung_job

SIZES = 25_000, 50_000, 100_000


def _measure(size, shape):
    job = hung_job(size, shape)
    began = time.process_time()
    result = analyse(job)
    assert result.deadlocked
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def analysis(_):
    heading(
        "Analysing simulated ranks, in seconds",
        "Shape",
        *(f"{size:,}" for size in SIZES),
        "Peak MiB",
    )
    for shape in SHAPES:
        results = []
        for size in SIZES:
            with ProcessPoolExecutor(1) as fresh:  # so that each has its own peak
                results.append(fresh.submit(_measure, size, shape).result())
        row(shape, *(f"{seconds:.1f}" for seconds, _ in results), results[-1][1])
