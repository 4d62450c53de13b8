"""Folds memcheck's reports into one finding for each bug."""
