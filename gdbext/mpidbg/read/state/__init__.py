"""The state file that the shim writes, as raw records."""
