"""Times the analysis of hung jobs of up to 100,000 simulated ranks."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from large_jobs import SHAPES, hung_job
from mpidbg.analysis import analyse


def measure(size, shape):
    job = hung_job(size, shape)
    began = time.process_time()
    analyse(job)
    assert job.deadlocked
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


if __name__ == "__main__":
    print("shape         ranks  seconds  peak MiB")
    for shape in SHAPES:
        for size in 25_000, 50_000, 100_000:
            with ProcessPoolExecutor(1) as fresh:  # so that each has its own peak
                seconds, peak = fresh.submit(measure, size, shape).result()
            print(f"{shape:10} {size:8,} {seconds:8.2f} {peak:9}")
