! At -O2, the bounds of both dummy arrays are gone by the time that the rank waits.
module lost
contains
  subroutine wait_with(shaped, sized, n)
    use mpi
    integer :: n, message, ierror
    real(8) :: shaped(0:, :), sized(n, *)
    real(8), allocatable :: scratch(:)
    allocate (scratch(n), source=shaped(1, 1))
    print *, 'ready'
    flush (6)
    call MPI_Recv(message, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    print *, scratch, sized(1, 1) ! LATER
  end subroutine
end module

program lost_bounds
  use mpi
  use lost
  procedure(wait_with), pointer :: never_inlined => wait_with
  real(8), allocatable :: a(:, :)
  call MPI_Init(ierror)
  allocate (a(4, 4), source=1d0)
  if (command_argument_count() > 9) never_inlined => null()
  call never_inlined(a(::2, :), a, size(a, 1))
  call MPI_Finalize(ierror)
end program
