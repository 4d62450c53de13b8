"""Finds the processes of a job, live or in cores, and reads what surrounds their states."""
