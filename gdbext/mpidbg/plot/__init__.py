"""Draws arrays with matplotlib, in a process of its own."""
