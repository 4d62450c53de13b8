"""Traces: reading them, comparing two, and finding where a run had a choice."""
