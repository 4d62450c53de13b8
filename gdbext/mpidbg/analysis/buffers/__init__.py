"""Misuse of the buffers that a program hands to MPI."""
