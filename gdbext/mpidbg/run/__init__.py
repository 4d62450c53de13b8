"""Starts the user's command, supervises its MPI jobs, and ends those that must end."""
