! Correct: an optimiser may give each temporary the place of a smaller variable that is used later.
program lent_places
  use mpi
  implicit none
  integer :: ierror, later, few(3), sums(4)
  double precision :: total
  call MPI_Init(ierror)
  call MPI_Allreduce(dble(ierror), total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_SELF, ierror)
  call MPI_Allreduce([ierror, 1, 2, 3], sums, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, ierror)
  call MPI_Comm_rank(MPI_COMM_SELF, later, ierror)
  few = later
  call MPI_Bcast(few, 3, MPI_INTEGER, 0, MPI_COMM_SELF, ierror)
  call MPI_Finalize(ierror)
end program
