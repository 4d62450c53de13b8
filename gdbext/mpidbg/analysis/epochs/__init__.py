"""The epochs of windows, their bounds and their memory."""
