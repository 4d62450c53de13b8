"""Builds the shim, and starts jobs and debuggers."""
