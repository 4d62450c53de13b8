"""Writes random MPI programs, runs them under mpidbg, and holds each report against an oracle.

A program is a series of steps, which all ranks take in the same order. Each step is correct by
itself, so the whole is too. One step may be asked to go wrong, and then says what it expects.
"""
