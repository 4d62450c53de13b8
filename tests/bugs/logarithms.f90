! At -O3, gfortran calls libmvec for these. A comment gives words that the line's finding must have.
program logarithms
  use mpi
  implicit none
  real(8) :: density(64), entropy(64)
  integer :: ierr
  call MPI_Init(ierr)
  density = 2
  density(41) = -1
  call MPI_Bcast(density, 64, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierr)
  entropy = log(density) ! vector: invalid operation in log()
  print *, entropy
  call MPI_Finalize(ierr)
end program
