"""Reads the program's values, to print and compare them."""
