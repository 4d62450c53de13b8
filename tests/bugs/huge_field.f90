! One field is allocated before MPI_Init, and the other is too large for any node.
program huge_field
  use mpi
  implicit none
  real(8), allocatable :: first(:), second(:, :)
  integer :: ierror, cells
  allocate (first(4000000)) ! EARLY
  first = 1
  call MPI_Init(ierror)
  cells = 100000000
  allocate (second(cells, cells)) ! HUGE
  second(1, 1) = sum(first)
  call MPI_Finalize(ierror)
end program
