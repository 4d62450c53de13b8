"""Turns the bytes of state files, programs and /proc into records. Trusts none of them."""
