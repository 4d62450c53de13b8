"""Finds where a user's array lies, and saves or draws it."""
