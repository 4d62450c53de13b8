"""Point-to-point messages: which are still due, and which do not match their receives."""
