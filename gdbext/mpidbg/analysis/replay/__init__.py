"""Runs that follow a trace."""
