! Renames a variable of scopes_library.f90, and then crashes in that library.
program caller
  use mpi_f08
  use library, clock => time
  implicit none
  integer :: iteration
  call MPI_Init()
  do iteration = 1, 3
    clock = clock + 1
    if (iteration == 2) call work()
  end do
  call MPI_Finalize()
end program
