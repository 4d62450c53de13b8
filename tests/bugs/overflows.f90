! With -fopenmp and -fstack-arrays, both arrays are on the stack.
subroutine relax(n)
  integer :: n
  real(8) :: fixed(1000, 500) ! FIXED
  real(8) :: automatic(n, n) ! AUTOMATIC
  call touch(fixed)
  call touch(automatic)
end subroutine

subroutine touch(a)
  real(8) :: a(*)
  a(1) = 1
end subroutine

program overflows
  use mpi
  integer :: ierr
  call MPI_Init(ierr)
  call relax(4000)
  call MPI_Finalize(ierr)
end program
