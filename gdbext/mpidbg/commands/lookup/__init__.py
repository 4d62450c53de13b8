"""Finds what the names in a user's expression mean, and evaluates it on ranks."""
