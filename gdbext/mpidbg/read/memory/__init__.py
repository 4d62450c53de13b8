"""The memory of a process, live or in a core."""
