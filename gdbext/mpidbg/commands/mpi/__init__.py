"""The `mpi` commands. Each class in this package that has a `name` is registered as one."""
