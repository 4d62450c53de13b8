! Fortran's kinds of arrays, for `mpi array`. Element (i,j) holds 100*rank + 10*i + j.
module mesh
  implicit none
  type particle
    integer :: id
    real(8) :: x, v(3)
  end type
  type field_type
    real(8), allocatable :: density(:, :)
  end type
  type tile_type
    integer :: number
    type(field_type) :: field
  end type
  type chunk_type
    type(tile_type), allocatable :: tiles(:)
  end type
  type, extends(tile_type) :: wet_tile
    real(8) :: depth(2) = [3, 4]
  end type
  type(chunk_type) :: chunk
  class(wet_tile), allocatable :: wet, dry
  class(tile_type), allocatable :: mixed(:)
  real(8), allocatable, target :: a(:, :)
  real(8), allocatable :: unset(:), only_on_0(:), empty(:)
  real(8), pointer :: backward(:, :), nowhere(:) => null(), xs(:)
  type(particle), target :: p(4)
  real(4) :: cube(0:1, 3, -1:2)
  integer(1) :: tiny(3) = [-127_1, 5_1, 127_1]
  integer(16) :: huge_ones(2) = [2_16**100, -1_16]
  real(16) :: quad(3) = [1.5_16, -2.5_16, 4.0_16]
  real(selected_real_kind(18)) :: extended(2) = [0.25, 8.0]
  complex(4) :: z(2) = [(3, 4), (0, -1)]
  complex(16) :: wide_z(2) = [(3, 4), (0, -1)]
  logical :: mask(4) = [.false., .true., .true., .false.]
  character(4) :: words(2) = ['some', 'text']
end module

program arrays
  use mpi
  use mesh
  use ieee_arithmetic
  implicit none
  integer :: me, error, i, j
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
  allocate (a(-1:6, 0:4), chunk%tiles(2), empty(0))
  if (me == 0) allocate (only_on_0(2), source=1d0)
  forall (i=-1:6, j=0:4) a(i, j) = 100*me + 10*i + j
  allocate (chunk%tiles(2)%field%density(-1:6, 0:4), source=a)
  chunk%tiles%number = [7, 8]
  if (me == 1) chunk%tiles(2)%field%density(3, 2:3) = ieee_value(1d0, ieee_quiet_nan)
  allocate (wet)
  allocate (wet%field%density, source=a)
  allocate (wet_tile :: mixed(3))
  mixed%number = [1, 2, 3]
  allocate (mixed(2)%field%density, source=a)
  backward => a(6:1:-2, 4:0:-1)
  p = [(particle(i, 1.5d0*i, [i, 2*i, -i]), i=1, 4)]
  xs => p%x
  cube = 1
  cube(1, 2, -1) = 9
  call wait_here(a(1:5:2, 1:3), a, a, 8)
  call MPI_Finalize(error)
contains
  subroutine wait_here(shaped, explicit, sized, n)
    integer :: n, never
    real(8) :: shaped(:, 0:), explicit(n, 5), sized(n, *)
    print *, 'ready'
    flush (6)
    call MPI_Recv(never, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    print *, shaped, explicit, sized(1, 1)
  end subroutine
end program
