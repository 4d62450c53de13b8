! Datatypes that do not fit their variables. Each comment gives a finding's severity and words.
module state
  use mpi
  implicit none
  type grid
    integer(8) :: cells = 0
    real(8), allocatable :: density(:, :)
  end type
  real(8) :: time = 0
  real(8), allocatable :: field(:)
  integer :: ierror, ten = 10
contains
  subroutine assumed_shape(row)
    real(8) :: row(:)
    call MPI_Bcast(row, size(row), MPI_REAL, 0, MPI_COMM_SELF, ierror) ! error: holds real(kind=8)
  end subroutine

  subroutine explicit_shape(row, n)
    integer :: n
    real(8) :: row(n)
    call MPI_Bcast(row(2), n - 2, MPI_REAL, 0, MPI_COMM_SELF, ierror) ! error: holds real(kind=8)
  end subroutine

  subroutine components(mesh)
    type(grid) :: mesh
    call MPI_Bcast(mesh%cells, 1, MPI_INTEGER, 0, MPI_COMM_SELF, ierror) ! error: the member cells of mesh is integer(kind=8)
    call MPI_Bcast(mesh%density(1, 2), ten, MPI_REAL, 0, MPI_COMM_SELF, ierror) ! error: mesh%density holds real(kind=8)
  end subroutine

  subroutine locals()
    real(8) :: part, sums(3)
    real :: narrow
    integer(8) :: total
    real(8) :: speed
    common /shared/ speed
    integer(8), allocatable :: ids(:)
    part = ten
    sums = 0
    narrow = 1
    allocate (ids(ten), source=0_8)
    call MPI_Bcast(part, 1, MPI_REAL, 0, MPI_COMM_SELF, ierror) ! error: part is real(kind=8), but is passed as MPI_REAL
    call MPI_Allreduce(MPI_IN_PLACE, sums, 3, MPI_REAL, MPI_SUM, MPI_COMM_SELF, ierror) ! error: sums holds real(kind=8)
    call MPI_Allreduce(ten, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, ierror) ! error: total is integer(kind=8)
    call MPI_Bcast(narrow, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_SELF, ierror) ! error: narrow is real(kind=4)
    call MPI_Bcast(speed, 1, MPI_REAL, 0, MPI_COMM_SELF, ierror) ! error: speed is real(kind=8)
    call MPI_Bcast(ids, ten, MPI_INTEGER, 0, MPI_COMM_SELF, ierror) ! error: ids holds integer(kind=8)
  end subroutine
end module

program misfits
  use state
  implicit none
  type(grid) :: mesh
  call MPI_Init(ierror)
  allocate (field(ten), mesh%density(ten, 3), source=0d0)
  call MPI_Bcast(time, 1, MPI_REAL, 0, MPI_COMM_SELF, ierror) ! error: time is real(kind=8)
  call MPI_Bcast(field, ten, MPI_REAL, 0, MPI_COMM_SELF, ierror) ! error: field holds real(kind=8)
  call assumed_shape(field)
  call explicit_shape(field, ten)
  call components(mesh)
  call locals()
  call MPI_Finalize(ierror)
end program
