"""Arguments that MPI would crash on, or silently accept."""
