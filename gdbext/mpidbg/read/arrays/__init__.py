"""Sums up and copies the arrays of a rank, live or in a core."""
