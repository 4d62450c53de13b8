"""Correct uses of NaNs, infinities and numpy.empty(). It prints what it computes."""

import math
import warnings

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
counts = numpy.arange(1000.0) % 3
with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    means = numpy.where(counts > 0, counts / counts, 0)
    logarithms = numpy.nan_to_num(numpy.log(counts), neginf=0)
world.Allreduce(MPI.IN_PLACE, means)
world.Allreduce(MPI.IN_PLACE, logarithms)
samples = numpy.full(10, numpy.nan)
samples[world.rank] = 1
everyone = numpy.empty((world.size, 10))
world.Allgather(samples, everyone)
constants = world.allgather([float("nan"), math.nan, math.inf, numpy.nan, -numpy.inf])
spare = numpy.empty(5000)
spare[:10] = 1
world.Bcast(spare)
solution = numpy.linalg.solve(numpy.eye(50) * 2, numpy.ones(50))
try:
    math.sqrt(-1)
except ValueError as error:
    constants.append(str(error))
if world.rank == 0:
    print(means.sum(), logarithms.sum(), numpy.nanmean(everyone), spare[:10].sum(), solution.sum())
    print(constants, [str(warning.message) for warning in warned])
