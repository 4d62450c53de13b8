"""What Open MPI's own structures tell, with or without the shim."""
