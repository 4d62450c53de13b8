"""Handles that are used after their end, or never freed."""
