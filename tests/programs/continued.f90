program continued
  use mpi
  implicit none
  integer, parameter :: entries_of_that_table = 100
  double precision, allocatable :: a_table_with_a_long_name(:)
  integer :: ierror
  call MPI_Init(ierror)
  allocate (a_table_with_a_long_name(entries_of_that_table - 10), source=0d0)
  call MPI_Bcast(a_table_with_a_long_name, & ! too short
                 entries_of_that_table + 1, MPI_DOUBLE_PRECISION, &
                 0, MPI_COMM_WORLD, ierror)
  call MPI_Finalize(ierror)
end program
