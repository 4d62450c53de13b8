"""Accesses to windows that nothing orders."""
