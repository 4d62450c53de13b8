"""Reads the ranks' logs, and finds the races in them."""
