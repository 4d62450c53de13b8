! Like plugin.c, through MPI's Fortran library.
subroutine receive() bind(c)
  use mpi
  integer :: value, error
  call MPI_Recv(value, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
end subroutine
