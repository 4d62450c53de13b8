! Names that Fortran reaches by `use`, by host association and through common blocks.
module state
  implicit none
  type cell
    integer :: step = 77
    real :: weights(3) = [1, 2, 3]
    integer :: shape(2) = [4, 5]
  end type
  type, extends(cell) :: wall
    character(len=8) :: kind = 'slip'
    class(cell), allocatable :: behind
  end type
  class(wall), allocatable :: walls(:), inlet
  integer, parameter :: halo = 2
  integer :: step = 0, index = 3, size = 12, count = 1, shared = 10
  double precision :: time = 0, gamma = 1.4d0, y0 = 0.5d0
  double precision, allocatable :: field(:, :)
  type(cell) :: first
  integer, private :: hidden = 21
  integer, bind(c, name='c_side') :: bound = 8
end module

module spare
  integer :: count = 2, shared = 20, unused = 30, twice = 1, old = 40
end module

module extra
  integer :: twice = 2, old = 50, hidden = 22
end module

module middle
  use state
  use spare, only: tally => count, fresh => old
  use extra, other_twice => twice
  private :: other_twice
end module

module solver
  use middle
  use mpi
  implicit none
  integer :: sweeps = 6
contains
  subroutine solve(rank)
    integer :: rank, k, tolerance
    tolerance = 9
    do k = 1, 3 + rank
      if (k == 3 + rank) call relax()
    end do
  contains
    subroutine relax()
      call exchange(tolerance) ! RELAX
    end subroutine
  end subroutine
end module

subroutine exchange(limit)
  use mpi
  implicit none
  integer :: limit, ierror, message, cycles, kind
  common /totals/ cycles
  kind = limit
  print *, 'ready'
  flush (6)
  call MPI_Recv(message, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
end subroutine

subroutine never_called()
  integer :: budget
  common /limits/ budget
  budget = 0
end subroutine

block data
  integer :: budget
  common /limits/ budget
  data budget/64/
end block data

program scopes
  use solver, passes => sweeps
  implicit none
  integer :: ierror, me, cycles
  common /totals/ cycles
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, ierror)
  allocate (field(0:3, 2), source=dble(me))
  allocate (walls(2), inlet)
  allocate (walls(2)%behind)
  cycles = 11
  do step = 1, 9
    time = time + 0.25d0 ! STEP
    if (step == 5) call solve(me)
  end do
  call MPI_Finalize(ierror)
end program
