"""Which threads may call MPI."""
