"""Turns the logs of valgrind's memcheck into findings."""
