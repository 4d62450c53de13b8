"""Reads memcheck's text and XML into records."""
