! As when ierror is left out, the binding stores the error code through a pointer to a constant.
program bad_argument
  include 'mpif.h'
  call MPI_Init(ierror)
  call MPI_Barrier(MPI_COMM_WORLD, 0) ! argument
  call MPI_Finalize(ierror)
end
