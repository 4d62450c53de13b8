! Correct uses of NaNs, infinities and unset memory. It prints what it computes.
program harmless_numbers
  use mpi
  use, intrinsic :: ieee_arithmetic
  implicit none
  real(8), allocatable :: mass(:), volume(:), density(:), spare(:)
  real(8) :: missing(2)
  logical :: raised
  integer :: me, i, ierr
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, ierr)
  mass = [(real(mod(i, 3), 8), i = 1, 30)]
  volume = mass
  density = merge(mass / volume, 0d0, volume > 0)
  call MPI_Allreduce(MPI_IN_PLACE, density, 30, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierr)
  missing = [ieee_value(1d0, ieee_quiet_nan), ieee_value(1d0, ieee_positive_inf)]
  call MPI_Bcast(missing, 2, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierr)
  allocate (spare(10))
  spare(1) = minval(mass(1:0))
  call MPI_Bcast(spare, 10, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierr)
  call ieee_get_halting_mode(ieee_invalid, raised)
  if (me == 0) print *, sum(density), missing, spare(1), raised
  call MPI_Finalize(ierr)
end program
