! Every rank waits for a message that nobody sends. BINDING picks 77, 90 or 2008.
program hung
#if BINDING == 2008
  use mpi_f08
  implicit none
  type(MPI_Request) :: pending(2)
  type(MPI_Comm) :: world
#else
#if BINDING == 90
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: pending(2), world
#endif
  integer :: me, ierr, size = 4
  integer, save :: inbox(10), outbox(2)
  call MPI_Init(ierr)
  world = MPI_COMM_WORLD
  call MPI_Comm_rank(world, me, ierr)
  call MPI_Irecv(inbox, 10, MPI_INTEGER, mod(me + 1, size), 7, world, pending(1), ierr) ! IRECV
  call MPI_Isend(outbox, 2, MPI_INTEGER, mod(me + 3, 4), 8, world, pending(2), ierr) ! ISEND
  print *, 'ready'
  flush(6)
  call MPI_Waitall(2, pending, MPI_STATUSES_IGNORE, ierr) ! WAITALL
  call MPI_Finalize(ierr)
end program
