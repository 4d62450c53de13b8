"""Failures that we expect. Each message names the cause and, where there is one, the remedy."""


class MpidbgError(Exception):
    """mpidbg could not do what was asked."""


class UsageError(MpidbgError):
    """The request itself is wrong."""


class DamagedError(MpidbgError):
    """What was read from a rank or a file makes no sense."""


class UnreadableError(DamagedError):
    """That memory is not mapped, is not in the core, or is closed to us."""
