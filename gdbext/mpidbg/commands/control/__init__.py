"""Breakpoints, stepping and running, for a set of ranks."""
