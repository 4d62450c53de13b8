! Rank 0 waits for a message that is never sent. gfortran 12 gives neither call its own line.
program lost_lines
  use mpi
  implicit none
  integer :: rank, error, comm, request, status(MPI_STATUS_SIZE), value
  call MPI_Init(error)
  comm = MPI_COMM_WORLD
  call MPI_Comm_rank(comm, rank, error)
  call step()
  call MPI_Finalize(error)
contains
  subroutine step()
    call MPI_Barrier(comm, error)
    if (rank == 0) then
      call MPI_Irecv(value, 1, MPI_INTEGER, 1, 0, comm, request, error)
      call MPI_Wait(request, status, error) ! WAIT
      print *, value
    end if
    call MPI_Barrier(comm, error) ! BARRIER
  end subroutine
end program
