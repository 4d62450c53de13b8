"""Whether the members of a communicator make the same collective calls."""
