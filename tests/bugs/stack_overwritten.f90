! A local array is overrun; the MPI calls that follow are complete and correct.
subroutine fill(a, n)
  integer :: n
  double precision :: a(*)
  a(1:n) = 0.2d0
end subroutine

subroutine exchange(peer)
  use mpi
  integer :: err, req(2), peer
  double precision, save :: s(4), r(4)
  double precision :: work(8)
  integer, save :: p
  p = peer
  call fill(work, 40)
  call MPI_Isend(s, 4, MPI_DOUBLE_PRECISION, p, 0, MPI_COMM_WORLD, req(1), err) ! SEEN
  call MPI_Irecv(r, 4, MPI_DOUBLE_PRECISION, p, 0, MPI_COMM_WORLD, req(2), err)
  call MPI_Waitall(2, req, MPI_STATUSES_IGNORE, err)
  print *, 'exchange done'
  flush (6)
end subroutine

program main
  use mpi
  integer :: err, me
  call MPI_Init(err)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, err)
  call exchange(1 - me)
  call MPI_Finalize(err)
end
