! Each of two ranks waits for the other.
program crossed
  use mpi
  implicit none
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call receive(1 - rank)
  call MPI_Finalize(error)
contains
  subroutine receive(peer)
    integer, intent(in) :: peer
    integer :: message
    call MPI_Recv(message, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end subroutine
end program
