! The pattern "exchange" of patterns.c, through the binding that a macro chooses.
program patterns
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(USE_MPI_F08)
  type(MPI_Request) :: requests(64)
#else
  integer :: requests(64)
#endif
#if !defined(USE_MPI_F08) && !defined(USE_MPI)
  include 'mpif.h'
#endif
  double precision, parameter :: enough = 0.2d0
  double precision, allocatable, asynchronous :: sent(:, :), received(:, :)
  double precision :: seconds, own
  character(32) :: text
  integer :: rank, ranks, peer, count, pairs, rounds, round, i, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  peer = mod(rank + 1, ranks)
  call get_command_argument(2, text)
  read (text, *) count
  count = count/8
  pairs = merge(4, 32, count > 1)
  allocate (sent(count, pairs), received(count, pairs))
  sent = 1
  rounds = 1
  seconds = 0
  do while (seconds < enough)
    rounds = 2*rounds
    own = MPI_Wtime()
    do round = 1, rounds
      do i = 1, pairs
        call MPI_Irecv(received(1, i), count, MPI_DOUBLE_PRECISION, peer, i, MPI_COMM_WORLD, &
                       requests(i), error)
      end do
      do i = 1, pairs
        call MPI_Isend(sent(1, i), count, MPI_DOUBLE_PRECISION, peer, i, MPI_COMM_WORLD, &
                       requests(pairs + i), error)
      end do
      call MPI_Waitall(2*pairs, requests, MPI_STATUSES_IGNORE, error)
    end do
    own = MPI_Wtime() - own
    call MPI_Allreduce(own, seconds, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error)
  end do
  if (rank == 0) print '(a, es12.5)', 'seconds', seconds/rounds
  call MPI_Finalize(error)
end program
