! Correct, or as good as: each datatype differs from some type that the program has for its buffer.
subroutine share_any(buffer, count, datatype)
  use mpi
  implicit none
  integer :: buffer(*), count, datatype, ierror
  call MPI_Bcast(buffer, count, datatype, 0, MPI_COMM_SELF, ierror)
end subroutine

subroutine share_floats(work, count)
  use mpi
  implicit none
  integer :: count, ierror
  real :: work(count)
  call MPI_Bcast(work, count, MPI_REAL, 0, MPI_COMM_SELF, ierror)
end subroutine

! Optimised, each temporary has the place of a variable that is used after it.
subroutine temporaries(n, table)
  use mpi
  implicit none
  integer :: n, ierror, total, counts(4)
  real :: table(4, 4), sums(4)
  real(8) :: later, row(4)
  call MPI_Allreduce(n + 1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, ierror)
  call MPI_Allreduce(int(table(:, 1)), counts, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, ierror)
  call MPI_Allreduce(table(1, :), sums, 4, MPI_REAL, MPI_SUM, MPI_COMM_SELF, ierror)
  call MPI_Allreduce(sums, &
                     table(2, :), 4, MPI_REAL, MPI_SUM, MPI_COMM_SELF, ierror)
  later = total
  row = sums
  call MPI_Bcast(later, 1, MPI_REAL8, 0, MPI_COMM_SELF, ierror)
  call MPI_Bcast(row, 4, MPI_REAL8, 0, MPI_COMM_SELF, ierror)
end subroutine

! The temporary gets the block that the pointer still has the address of.
subroutine dangling(n)
  use mpi
  implicit none
  integer :: n, ierror
  real(8), pointer :: old(:)
  real :: table(2, 2 * n)
  allocate (old(n), source=0d0)
  call share_any(old, n, MPI_REAL8)
  deallocate (old)
  table = 0
  call MPI_Bcast(table(1, :), 3, MPI_REAL, 0, MPI_COMM_SELF, ierror)
end subroutine

program fitting
  use mpi
  use iso_c_binding
  implicit none
  integer :: ierror, first, second, words(8)
  real :: speed, table(4, 4)
  real(8) :: work(100), pair(2), doubles(4)
  real(8), allocatable, target :: block(:)
  real, pointer :: floats(:)
  complex(8) :: z(2)
  logical :: flags(3)
  common /settings/ first, second, speed
  equivalence(words, doubles)
  call MPI_Init(ierror)
  allocate (block(10), source=0d0)
  call c_f_pointer(c_loc(block), floats, [20])
  table = 1
  pair = 0
  call MPI_Bcast(first, 3, MPI_INTEGER, 0, MPI_COMM_SELF, ierror)
  call MPI_Bcast(words, 3, MPI_INTEGER, 0, MPI_COMM_SELF, ierror)
  call MPI_Bcast(doubles, 3, MPI_REAL8, 0, MPI_COMM_SELF, ierror)
  call MPI_Bcast(floats, 3, MPI_REAL, 0, MPI_COMM_SELF, ierror)
  call MPI_Bcast(z, 4, MPI_DOUBLE_PRECISION, 0, MPI_COMM_SELF, ierror)
  call MPI_Bcast(flags, 3, MPI_LOGICAL, 0, MPI_COMM_SELF, ierror)
  call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_SELF, ierror)
  call share_any(work, 5, MPI_REAL8)
  call share_any(block, 5, MPI_REAL8)
  call share_floats(work(11), 5)
  call share_floats(block(3), 5)
  call dangling(ierror + 30)
  call temporaries(ierror, table)
  call MPI_Finalize(ierror)
end program
