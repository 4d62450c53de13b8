! Fortran's kinds of variables, for `mpi watch`. With an argument, it uses a buffer too early.
module settings
  type mesh
    double precision, allocatable :: density(:, :)
  end type
  double precision :: time = 0
  type(mesh) :: grid
  integer :: step
end module

module solver
  use settings
  use mpi
contains
  subroutine halve(length)
    double precision :: length
    length = length / 2 ! HALVE
  end subroutine
end module

program changes
  use solver
  integer :: ierr, handle, got, one
  integer, allocatable :: counts(:), lone
  double precision :: width
  call MPI_Init(ierr)
  allocate(grid%density(-1:4, 0:3), counts(3), lone)
  grid%density = 1
  counts = 0
  lone = 0
  width = 8
  call MPI_Irecv(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, handle, ierr) ! POST
  one = handle
  ierr = command_argument_count() ! READY
  if (ierr > 0) got = -1 ! EARLY
  call MPI_Send(lone, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, ierr)
  call MPI_Wait(handle, MPI_STATUS_IGNORE, ierr)
  do step = 1, 9
    time = time + 0.5 ! TIME
    call MPI_Barrier(MPI_COMM_WORLD, ierr) ! BARRIER
  end do
  grid%density(-1, 2) = 3 ! DENSITY
  counts(2) = 4 ! COUNTS
  lone = 5 ! LONE
  call halve(width)
  width = 1 ! WIDTH
  call MPI_Finalize(ierr)
end program
