"""How ranks failed or left the job: by a signal, an MPI error, MPI_Abort or exit()."""
