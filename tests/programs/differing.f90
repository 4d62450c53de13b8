! Variables of many kinds, most of which differ on the last rank.
module settings
  implicit none
  type tile
    integer :: width = 4
    real(8), allocatable :: density(:, :)
  end type
  integer :: step = 1
  logical :: restart = .false.
  real(8), allocatable :: weights(:)
  type(tile), allocatable :: tiles(:)
end module

subroutine set_limit(value)
  integer :: value, limit
  common /limits/ limit
  limit = value
end subroutine

subroutine wait_for_ever(depth)
  use mpi
  implicit none
  integer :: depth, got, ierr, never_set
  print *, 'ready'
  flush (6)
  call MPI_Recv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
  never_set = depth
end subroutine

program differing
  use mpi
  use settings
  implicit none
  integer :: rank, ranks, ierr, levels
  character(12) :: solver = 'cg'
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  allocate (tiles(1))
  levels = 2
  call set_limit(10)
  if (rank == ranks - 1) then
    step = 5
    restart = .true.
    solver = 'jacobi'
    levels = 3
    allocate (weights(2), source=0.5d0)
    allocate (tiles(1)%density(0:2, 4), source=1d0)
    call set_limit(20)
  else
    allocate (tiles(1)%density(0:2, 3), source=1d0)
  end if
  call wait_for_ever(levels)
  call MPI_Finalize(ierr)
end program
