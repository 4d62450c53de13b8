"""NaNs, infinities, and values that were never set."""
