"""Builds the shim with the user's mpicc, and keeps it in their cache."""
