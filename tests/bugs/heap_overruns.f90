! Marked as in heap_overruns.c.
program heap_overruns
  use mpi
  implicit none
  real(8), allocatable :: density(:)
  integer, allocatable :: grid(:, :)
  integer :: ierr, n, i
  call MPI_Init(ierr)
  n = 7 + command_argument_count()
  allocate (density(n)) ! density_block
  allocate (grid(n, n)) ! grid_block
  do i = 1, n + 1
    density(i) = sqrt(dble(i)) ! density 56 56
  end do
  call MPI_Bcast(density, n, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierr)
  grid(:, n + 1) = ierr ! grid 196 -
  call MPI_Bcast(grid, n*n, MPI_INTEGER, 0, MPI_COMM_WORLD, ierr)
  deallocate (density, grid)
  call MPI_Finalize(ierr)
end program
