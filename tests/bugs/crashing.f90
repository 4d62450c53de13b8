program crashing
  use mpi
  implicit none
  integer :: rank, error, cells(3) = [4, 5, 6]
  real, pointer :: field(:) => null()
  character(len=20) :: label = "it's"
  complex :: phase = (1, 2)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 1) field(rank) = cells(1) * real(phase) * len_trim(label) ! BUG
  call MPI_Finalize(error)
end program
