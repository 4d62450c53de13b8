"""The JSON report: what users save, and what every later release opens."""
