"""Attaches to ranks, moves between them and their threads, and takes their stacks."""
