"""Ranks that grow, and run out of memory."""
