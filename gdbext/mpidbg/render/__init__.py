"""From records and findings to text and JSON."""
