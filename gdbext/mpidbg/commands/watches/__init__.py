"""Watches on variables, and on the buffers of pending requests."""
